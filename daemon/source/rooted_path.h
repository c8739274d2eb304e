/* Opens paths as a process with another root directory would. It blocks. */
#pragma once

/*
 * Returns an O_PATH descriptor or a negative errno. Neither a symbolic link nor ".." leads out of
 * root_fd, and a link in /proc counts for no more than its text.
 */
int rooted_path_open(int root_fd, const char *path);
