#include "ctl/base/screen.h"

#include <termios.h>

static struct termios saved_modes;
static bool entered, has_keyboard;

void screen_enter(void)
{
	entered = true;
	has_keyboard = tcgetattr(STDIN_FILENO, &saved_modes) == 0;
	if (has_keyboard) {
		struct termios modes = saved_modes;

		modes.c_lflag &= ~(ICANON | ECHO);
		modes.c_cc[VMIN] = 1;
		/* Disable Ctrl-Z, which would leave the shell on the alternate screen. */
		modes.c_cc[VSUSP] = _POSIX_VDISABLE;
		tcsetattr(STDIN_FILENO, TCSANOW, &modes);
	}
	fputs("\033[?1049h\033[?25l", stdout);
}

void screen_leave(void)
{
	if (!entered)
		return;
	entered = false;
	fputs("\033[?25h\033[?1049l", stdout);
	fflush(stdout);
	if (has_keyboard)
		tcsetattr(STDIN_FILENO, TCSAFLUSH, &saved_modes);
}

void screen_draw(char *lines, struct terminal_size size)
{
	size_t row = 0;

	for (char *line; row < size.rows && (line = strsep(&lines, "\n")); row++)
		printf("\033[%zu;1H\033[K%.*s", row + 1, (int)terminal_fit(line, size.columns),
		       line);
	if (row < size.rows)
		fputs("\033[J", stdout);
}

int screen_keyboard_fd(void)
{
	return entered && has_keyboard ? STDIN_FILENO : -1;
}

bool screen_wants_to_quit(void)
{
	char keys[64];
	ssize_t count = read(STDIN_FILENO, keys, sizeof(keys));

	return count <= 0 || memchr(keys, 'q', count) || memchr(keys, 'Q', count);
}
