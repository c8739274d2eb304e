/* Opens paths as a process with another root directory would. It blocks. */
#pragma once

/*
 * Returns an O_PATH descriptor or a negative errno. Neither a symbolic link nor ".." leads out of
 * root_fd. A link in /proc, whose text does not say where it leads, gives -EXDEV.
 */
int rooted_path_open(int root_fd, const char *path);
