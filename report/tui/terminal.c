#define NCURSES_WIDECHAR 1

#include "report/tui/terminal.h"

#include <curses.h>
#include <errno.h>
#include <langinfo.h>
#include <poll.h>
#include <signal.h>
#include <termios.h>
#include <unistd.h>

enum {
	DEFAULT = -1,
	ESCAPE_DELAY_MS = 40,
	MAX_CLICKS = 16,
};

struct look {
	short foreground; /* of 256 colours */
	short background;
	short basic_foreground; /* of 8 */
	short basic_background;
	attr_t colored;
	attr_t plain; /* without colours */
};

#define INK(color, basic, colored, plain)                      \
	{                                                      \
		color, DEFAULT, basic, DEFAULT, colored, plain \
	}
#define BOX(color, basic)                           \
	{                                           \
		16, color, COLOR_BLACK, basic, 0, 0 \
	}

/* Text keeps the terminal's own background, in mid tones that can be read on black and on white. */
static const struct look looks[STYLE_COUNT] = {
	[STYLE_PLAIN] = INK(DEFAULT, DEFAULT, 0, 0),
	[STYLE_DIM] = INK(244, DEFAULT, 0, 0),
	[STYLE_BOLD] = INK(DEFAULT, DEFAULT, A_BOLD, A_BOLD),
	[STYLE_BAR] = { 254, 239, COLOR_WHITE, COLOR_BLUE, 0, A_REVERSE },
	[STYLE_TAB] = { 231, 25, COLOR_BLACK, COLOR_WHITE, 0, A_BOLD },
	[STYLE_KEY] = INK(32, DEFAULT, A_BOLD, A_BOLD),
	[STYLE_WARNING] = { 231, 160, COLOR_WHITE, COLOR_RED, A_BOLD, A_BOLD | A_REVERSE },
	[STYLE_MATCH] = { 16, 226, COLOR_WHITE, COLOR_RED, 0, A_BOLD | A_UNDERLINE },
	[STYLE_WARM] = INK(130, COLOR_GREEN, 0, 0),
	[STYLE_HOT] = INK(196, COLOR_RED, A_BOLD, A_BOLD),
	[STYLE_GOOD] = INK(28, COLOR_GREEN, A_BOLD, A_BOLD),
	[STYLE_SOURCE] = INK(30, COLOR_CYAN, 0, A_UNDERLINE),
	[STYLE_PATCHED] = INK(164, COLOR_MAGENTA, 0, 0),
	[STYLE_USER] = INK(64, COLOR_GREEN, 0, 0),
	[STYLE_KERNEL] = INK(166, DEFAULT, 0, 0),
	[STYLE_MODULE] = INK(134, COLOR_MAGENTA, 0, 0),
	[STYLE_JIT] = INK(31, COLOR_CYAN, 0, 0),
	[STYLE_BOX] = BOX(150, COLOR_GREEN),
	BOX(216, COLOR_YELLOW),
	BOX(183, COLOR_MAGENTA),
	BOX(117, COLOR_CYAN),
	BOX(252, COLOR_WHITE),
	[STYLE_BOX_SHADED] = BOX(114, COLOR_GREEN),
	BOX(215, COLOR_YELLOW),
	BOX(177, COLOR_MAGENTA),
	BOX(81, COLOR_CYAN),
	BOX(250, COLOR_WHITE),
};

static const struct {
	wint_t code;
	uint32_t key;
} special_keys[] = {
	{ KEY_UP, PRESS_UP },	      { KEY_DOWN, PRESS_DOWN },
	{ KEY_LEFT, PRESS_LEFT },     { KEY_RIGHT, PRESS_RIGHT },
	{ KEY_PPAGE, PRESS_PAGE_UP }, { KEY_NPAGE, PRESS_PAGE_DOWN },
	{ KEY_HOME, PRESS_HOME },     { KEY_END, PRESS_END },
	{ KEY_BTAB, PRESS_BACKTAB },  { KEY_F(1), PRESS_F1 },
	{ KEY_ENTER, PRESS_ENTER },   { KEY_BACKSPACE, PRESS_BACKSPACE },
};

static const int fatal_signals[] = { SIGHUP,  SIGINT,  SIGQUIT, SIGTERM, SIGABRT, SIGSEGV,
				     SIGBUS,  SIGILL,  SIGFPE,	SIGPIPE, SIGALRM, SIGUSR1,
				     SIGUSR2, SIGXCPU, SIGXFSZ, SIGTRAP, SIGSYS };

struct terminal {
	SCREEN *screen;
	FILE *keyboard;
	bool utf8;
	bool colors;
	bool mouse;
	VEC(struct input) clicks; /* not yet read, newest first */
};

/* What a signal handler needs to put the terminal back, since it can call nothing in curses. */
static struct {
	volatile sig_atomic_t armed;
	struct termios modes;
	char sequence[512];
	size_t length;
} rescue;

static void rescue_terminal(void)
{
	if (!rescue.armed)
		return;
	rescue.armed = false;
	if (write(STDOUT_FILENO, rescue.sequence, rescue.length) >= 0)
		tcsetattr(STDOUT_FILENO, TCSAFLUSH, &rescue.modes);
}

static void die_of(int number)
{
	rescue_terminal();
	signal(number, SIG_DFL);
	raise(number);
}

/* Before curses starts, or it would take some of them for handlers that are not signal-safe. */
static void catch_fatal_signals(void)
{
	for (size_t i = 0; i < ARRAY_SIZE(fatal_signals); i++) {
		struct sigaction action;
		if (sigaction(fatal_signals[i], NULL, &action) == 0 && action.sa_handler == SIG_DFL)
			signal(fatal_signals[i], die_of);
	}
	atexit(rescue_terminal);
}

static void add_to_rescue(const char *text)
{
	/* Padding, as in "$<2>", is for tputs() alone. */
	const char *padding = strstr(text, "$<");
	const size_t length = padding ? (size_t)(padding - text) : strlen(text);
	if (length <= sizeof(rescue.sequence) - rescue.length) {
		memcpy(rescue.sequence + rescue.length, text, length);
		rescue.length += length;
	}
}

static void arm_rescue(void)
{
	static const char *const capabilities[] = { "sgr0", "cnorm", "rmkx", "rmcup" };
	rescue.length = 0;
	if (tigetstr("kmous"))
		add_to_rescue("\033[?1006;1000l");
	for (size_t i = 0; i < ARRAY_SIZE(capabilities); i++)
		add_to_rescue(tigetstr(capabilities[i]) ?: "");
	rescue.armed = true;
}

static bool start_colors(void)
{
	if (!has_colors() || start_color() == ERR || use_default_colors() == ERR ||
	    COLOR_PAIRS < STYLE_COUNT)
		return false;
	/* A direct-colour terminal takes numbers past 7 for RGB values. */
	const bool rich = COLORS == 256;
	for (int style = 1; style < STYLE_COUNT; style++)
		init_pair((short)style,
			  rich ? looks[style].foreground : looks[style].basic_foreground,
			  rich ? looks[style].background : looks[style].basic_background);
	return true;
}

struct error *terminal_check(void)
{
	if (!isatty(STDOUT_FILENO))
		return error_format("--tui needs a terminal, and standard output is not one; "
				    "use --stdio, or ssh -t");
	return NULL;
}

struct error *terminal_open(bool no_color, struct terminal **ret)
{
	struct error *error = terminal_check();
	if (error)
		return error;
	/* Standard input may have been the recording. */
	FILE *keyboard = isatty(STDIN_FILENO) ? stdin : fopen("/dev/tty", "re");
	if (!keyboard)
		return error_errno(errno, "--tui needs a keyboard; use --stdio: /dev/tty");
	tcgetattr(STDOUT_FILENO, &rescue.modes);
	catch_fatal_signals();
	struct terminal *terminal = xmalloc(sizeof(*terminal));
	*terminal = (struct terminal){ .screen = newterm(NULL, stdout, keyboard),
				       .keyboard = keyboard,
				       .utf8 = strcmp(nl_langinfo(CODESET), "UTF-8") == 0 };
	if (!terminal->screen || !tigetstr("cup")) {
		terminal_close(terminal);
		return error_format("--tui cannot drive a terminal of type '%s'; set TERM, for one "
				    "to xterm-256color, or use --stdio",
				    getenv("TERM") ?: "");
	}
	arm_rescue();
	terminal->colors = !no_color && start_colors();
	cbreak();
	noecho();
	keypad(stdscr, true);
	curs_set(0);
	mouseinterval(0);
	if (!getenv("ESCDELAY"))
		set_escdelay(ESCAPE_DELAY_MS);
	*ret = terminal;
	return NULL;
}

void terminal_close(struct terminal *terminal)
{
	if (terminal->screen) {
		endwin();
		delscreen(terminal->screen);
	}
	rescue.armed = false;
	if (terminal->keyboard != stdin)
		fclose(terminal->keyboard);
	vec_deinit(&terminal->clicks);
	free(terminal);
}

void terminal_prepare(const struct terminal *terminal, struct canvas *canvas)
{
	canvas->utf8 = terminal->utf8;
	canvas->colors = terminal->colors;
	canvas_reset(canvas, COLS, LINES);
}

void terminal_show(struct terminal *terminal, const struct canvas *canvas, int first_row)
{
	for (int y = MAX(first_row, 0); y < canvas->height; y++) {
		for (int x = 0; x < canvas->width; x++) {
			const struct cell *cell = &canvas->cells[y * canvas->width + x];
			const struct look *look = &looks[cell->style];
			const wchar_t text[] = { (wchar_t)cell->code_point, 0 };
			const attr_t attributes = terminal->colors ? look->colored : look->plain;
			const bool colored = terminal->colors && !cell->selected;
			cchar_t character;
			if (cell->code_point &&
			    setcchar(&character, text,
				     attributes | (cell->selected ? A_REVERSE : 0),
				     colored ? cell->style : 0, NULL) == OK)
				mvadd_wch(y, x, &character);
		}
	}
	refresh();
}

void terminal_set_mouse(struct terminal *terminal, bool wanted)
{
	const mmask_t events =
		BUTTON1_PRESSED | BUTTON1_RELEASED | BUTTON4_PRESSED | BUTTON5_PRESSED;
	if (terminal->mouse != wanted)
		mousemask(wanted ? events : 0, NULL);
	terminal->mouse = wanted;
}

/* Events that arrive together, as those of a tap do, come as one key and newest first. */
static void read_mouse(struct terminal *terminal)
{
	for (MEVENT event; terminal->clicks.len < MAX_CLICKS && getmouse(&event) == OK;) {
		const uint32_t key = event.bstate & BUTTON4_PRESSED    ? PRESS_WHEEL_UP
				     : event.bstate & BUTTON5_PRESSED  ? PRESS_WHEEL_DOWN
				     : event.bstate & BUTTON1_PRESSED  ? PRESS_MOUSE
				     : event.bstate & BUTTON1_RELEASED ? PRESS_MOUSE_RELEASE
								       : 0;
		vec_push(&terminal->clicks, (struct input){ key, event.x, event.y });
	}
}

static enum terminal_event take_click(struct terminal *terminal, struct input *ret)
{
	if (!terminal->clicks.len)
		return TERMINAL_STALE;
	*ret = terminal->clicks.data[--terminal->clicks.len];
	return TERMINAL_INPUT;
}

static bool has_hung_up(const struct terminal *terminal)
{
	struct pollfd keyboard = { .fd = fileno(terminal->keyboard), .events = POLLIN };
	return poll(&keyboard, 1, 0) > 0 && keyboard.revents & (POLLHUP | POLLERR | POLLNVAL);
}

void terminal_repaint(struct terminal *terminal)
{
	(void)terminal;
	clearok(curscr, true);
}

enum terminal_event terminal_read(struct terminal *terminal, int wait_ms, struct input *ret)
{
	if (terminal->clicks.len)
		return take_click(terminal, ret);
	wint_t code;
	timeout(wait_ms);
	errno = 0;
	const int status = get_wch(&code);
	if (status == ERR)
		return errno == EIO || has_hung_up(terminal) ? TERMINAL_CLOSED : TERMINAL_IDLE;
	*ret = (struct input){ 0 };
	if (status == OK && code == PRESS_CONTROL('L'))
		terminal_repaint(terminal);
	else if (status == OK)
		ret->key = code == '\r' ? PRESS_ENTER : code == '\b' ? PRESS_BACKSPACE : code;
	else if (code == KEY_MOUSE)
		read_mouse(terminal);
	for (size_t i = 0; i < ARRAY_SIZE(special_keys) && status != OK; i++)
		if (special_keys[i].code == code)
			ret->key = special_keys[i].key;
	return ret->key ? TERMINAL_INPUT : take_click(terminal, ret);
}
