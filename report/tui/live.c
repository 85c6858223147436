/* The browser on a profile that is replaced as time goes on. */
#include "report/tui/view.h"

bool browser_is_frozen(const struct browser *browser)
{
	return browser->is_frozen || browser->zooms.filter.from_ns || browser->zooms.filter.to_ns;
}

bool browser_takes_news(const struct browser *browser)
{
	return !browser_is_frozen(browser) && browser->dialog.kind == DIALOG_NONE;
}

struct browser_news browser_advance(struct browser *browser)
{
	const struct browser_live *live = &browser->options.live;
	const uint64_t renewals = browser->renewals;
	AUTO_BUFFER struct buffer before = browser->status;
	browser->status = (struct buffer){ 0 };
	const bool has_more = live->advance(live->context, browser, &browser->status);
	return (struct browser_news){ has_more, browser->renewals != renewals,
				      strcmp(buffer_text(&before), buffer_text(&browser->status)) !=
					      0 };
}

void browser_renew(struct browser *browser, const struct profile *profile, struct catalog *catalog)
{
	const struct profile *old = browser->profile;
	const struct filter *filter = &browser->zooms.filter;
	browser->is_renewing = true;
	browser->renewals++;
	for (enum view_id view = 0; view < VIEW_COUNT; view++)
		browser_unload(browser, view);
	selection_destroy(browser->selection);
	browser->profile = browser->options.profile = profile;
	browser->options.catalog = catalog;
	browser->has_lines = false;
	if (filter->event >= profile->events.len)
		browser->zooms.filter.event = 0;
	if (filter->focus.len || filter->ignore.len)
		browser_need_lines(browser);
	browser_describe_profile(browser);
	browser->zooms.changed = true;
	for (enum view_id view = 0; view < VIEW_COUNT; view++)
		if (views[view]->renew)
			views[view]->renew(browser, browser->states[view], old);
	if (!browser_has_view(browser, browser->view))
		browser->view = VIEW_FUNCTIONS;
	browser_view_state(browser);
	browser->is_renewing = false;
}
