#include "tests/fuzz/fuzz.h"

#include "libcommon/base/file.h"
#include "report/tui/browser.h"

#include <fcntl.h>
#include <locale.h>
#include <unistd.h>

enum {
	PRESSES_PER_VIEW = 6
};

struct screen {
	struct browser *browser;
	struct canvas canvas;
};

static void press(struct screen *screen, struct input input)
{
	browser_handle(screen->browser, input);
	canvas_reset(&screen->canvas, screen->canvas.width, screen->canvas.height);
	browser_draw(screen->browser, &screen->canvas);
}

/* Mostly a key that means something in the view, else a click. */
static struct input choose_input(const struct canvas *canvas, enum view_id view, struct dice *dice)
{
	if (!dice_roll(dice, 8)) {
		struct input click = { dice_roll(dice, 2) ? PRESS_MOUSE : PRESS_MOUSE_RELEASE };
		click.x = (int)dice_roll(dice, canvas->width);
		click.y = (int)dice_roll(dice, canvas->height);
		return click;
	}
	size_t count = 1;
	while (bindings[count].keys[0])
		count++;
	for (;;) {
		const struct binding *binding = &bindings[dice_roll(dice, count)];
		if (binding->views >> view & 1 && binding->action != ACTION_QUIT)
			return (struct input){ binding->keys[0] };
	}
}

/* From a wait to the timeline and along its wakers, which random keys would seldom do. */
static void follow_a_wait(struct screen *screen, struct dice *dice)
{
	browser_handle(screen->browser, (struct input){ PRESS_ESCAPE });
	browser_handle(screen->browser, (struct input){ '1' + VIEW_WAITS });
	for (uint64_t i = dice_roll(dice, 8); i; i--)
		browser_handle(screen->browser, (struct input){ PRESS_DOWN });
	for (const char *key = "\nww]c\nw\033\033"; *key; key++)
		press(screen, (struct input){ (uint8_t)*key });
}

void fuzz_browse(const struct browser_options *options, struct dice *dice)
{
	static const int sizes[][2] = { { 80, 16 }, { 132, 10 }, { 40, 12 }, { 9, 5 } };
	/* The browser saves views where it runs. */
	AUTO_CLOSE int origin = open(".", O_PATH | O_CLOEXEC);
	if (chdir(scratch_folder()))
		abort();
	setlocale(LC_CTYPE, "C.UTF-8");
	const int *size = DICE_PICK(dice, sizes);
	struct screen screen = { browser_create(options), { size[0], size[1] } };
	screen.canvas.utf8 = dice_roll(dice, 2);
	screen.canvas.colors = dice_roll(dice, 2);
	for (enum view_id view = 0; view < VIEW_COUNT; view++) {
		/* This closes a dialog, which would swallow the digit. */
		browser_handle(screen.browser, (struct input){ PRESS_ESCAPE });
		press(&screen, (struct input){ view == VIEW_ANNOTATION ? 'a' : '1' + view });
		for (int i = dice_roll(dice, 2) ? PRESSES_PER_VIEW : 0; i; i--)
			press(&screen, choose_input(&screen.canvas, view, dice));
	}
	if (profile_find_event(options->profile, UNIT_OFF_CPU_NS) != NO_ID)
		follow_a_wait(&screen, dice);
	browser_destroy(screen.browser);
	canvas_deinit(&screen.canvas);
	for (int i = 1;; i++) {
		AUTO_FREE char *saved = xasprintf("krep-%d.txt", i);
		if (unlink(saved))
			break;
	}
	if (fchdir(origin))
		abort();
}
