#include "report/tui/field_commands.h"

#include "report/model/field.h"
#include "report/model/where_match.h"

static const char *event_name(const struct browser *browser)
{
	const struct profile *profile = browser->profile;
	const uint32_t event = browser->zooms.filter.event;
	return event < profile->events.len ? profile_text(profile, profile->events.data[event].name)
					   : "This recording";
}

static bool has_quantity(const struct browser *browser, const char *name)
{
	const struct field *field =
		field_of_event(browser->profile, browser->zooms.filter.event, name);
	return field && field_traits[field->type].is_quantity;
}

static struct error *check_where(const struct browser *browser, const char *text, uint32_t event)
{
	AUTO_WHERE struct where where = { 0 };
	return where_parse(text, &where) ?: where_check(&where, browser->profile, event);
}

static bool suits_weight(const struct browser *browser, enum weight_kind weight)
{
	return !error_discard(filter_check_fields(&(struct filter){ .weight = weight },
						  browser->profile, browser->zooms.filter.event));
}

static void set_aside(struct buffer *list, const char *what, const char *name)
{
	buffer_printf(list, "%s%s %s", list->len ? ", " : "", what, name);
}

static struct sort_keys suitable_keys(const struct browser *browser, struct buffer *aside)
{
	struct sort_keys keys = { 0 };
	for (size_t i = 0; i < browser->chosen_keys.len; i++) {
		const struct sort_key *key = browser->chosen_keys.keys[i];
		if (key->scope != SCOPE_SAMPLE ||
		    field_of_event(
			    browser->profile,
			    field_owning_event(browser->profile, browser->zooms.filter.event),
			    key->name))
			keys.keys[keys.len++] = key;
		else
			set_aside(aside, "key", key->name);
	}
	return keys.len ? keys : sort_keys_of(SORT_KEYS_DEFAULT);
}

static void suit_wheres(const struct browser *browser, struct filter *filter, struct buffer *aside)
{
	filter->wheres.len = 0;
	vec_for_each(text, &browser->zooms.filter.wheres) {
		if (error_discard(check_where(browser, *text, filter->event)))
			set_aside(aside, "where", *text);
		else
			vec_push(&filter->wheres, *text);
	}
}

struct filter field_commands_suit_waits(struct browser *browser)
{
	AUTO_BUFFER struct buffer aside = { 0 };
	struct filter filter = filter_copy(&browser->zooms.filter);
	filter.event = browser->wait_event;
	filter.weight = WEIGHT_PERIOD;
	suit_wheres(browser, &filter, &aside);
	if (aside.len)
		browser_say(browser, "Not in the waits, so set aside: %s.", buffer_text(&aside));
	return filter;
}

struct filter field_commands_suit_event(struct browser *browser)
{
	AUTO_BUFFER struct buffer aside = { 0 };
	struct filter filter = filter_copy(&browser->zooms.filter);
	browser->options.keys = suitable_keys(browser, &aside);
	suit_wheres(browser, &filter, &aside);
	if (filter.weight == WEIGHT_FIELD ? !has_quantity(browser, filter.weight_field)
					  : !suits_weight(browser, filter.weight)) {
		set_aside(&aside, "weight", filter_weight_name(&filter));
		filter.weight = WEIGHT_PERIOD;
	}
	const char *stats = browser->chosen_stats;
	browser->options.measures.stats_field =
		stats && has_quantity(browser, stats) ? stats : NULL;
	if (stats && !browser->options.measures.stats_field)
		set_aside(&aside, "summary of", stats);
	if (aside.len && browser->view != VIEW_WAITS)
		browser_say(browser, "Not in this event, so set aside: %s.", buffer_text(&aside));
	return filter;
}

/* The names of the event's fields, each once. */
static void list_fields(const struct browser *browser, bool only_quantities, name_list *out)
{
	CLEANUP(strpool_deinit) struct strpool seen = { 0 };
	vec_for_each(schema, &browser->profile->schemas) {
		if (schema->event != browser->zooms.filter.event)
			continue;
		vec_for_each(field, &schema->fields) {
			const size_t count = strpool_count(&seen);
			const bool suits =
				!field_is_hidden(field) &&
				(only_quantities ? has_quantity(browser, field->name)
						 : field_storage_of(field) != STORED_BRANCHES);
			if (suits && strpool_add(&seen, field->name) == count)
				vec_push(out, field->name);
		}
	}
}

/* The name as it must be written where a plain one would mean something else. */
static const char *prefixed(struct browser *browser, const char *name)
{
	AUTO_FREE char *text = xasprintf("field.%s", name);
	return zooms_keep(&browser->zooms, text);
}

/* Gives the menu's last item a text, which must outlast the menu. */
static void set_item_text(struct dialog *menu, const char *text)
{
	menu->items.data[menu->items.len - 1].command.text = text;
}

void field_commands_add_sorts(struct browser *browser)
{
	AUTO_VEC name_list names = { 0 };
	list_fields(browser, false, &names);
	vec_for_each(name, &names) {
		CLEANUP(arena_deinit) struct arena arena = { 0 };
		struct sort_keys keys;
		if (error_discard(sort_keys_parse(*name, &arena, &keys)) || keys.len != 1)
			continue;
		const char *key =
			keys.keys[0]->scope == SCOPE_SAMPLE ? *name : prefixed(browser, *name);
		dialog_add_item(&browser->dialog, 0, ACTION_SORT_TYPED, 0, "%-22s%s",
				"value of the field", key);
		set_item_text(&browser->dialog, key);
	}
}

static bool add_quantities(struct browser *browser, enum action action, uint32_t argument)
{
	AUTO_VEC name_list names = { 0 };
	list_fields(browser, true, &names);
	vec_for_each(name, &names) {
		dialog_add_item(&browser->dialog, 0, action, argument, "%s", *name);
		set_item_text(&browser->dialog, *name);
	}
	return names.len;
}

static void offer_weights(struct browser *browser, struct command command)
{
	(void)command;
	struct dialog *menu = &browser->dialog;
	dialog_open(menu, DIALOG_MENU, "A sample weighs");
	dialog_add_item(menu, 'p', ACTION_WEIGHT, WEIGHT_PERIOD, "its period");
	dialog_add_item(menu, 's', ACTION_WEIGHT, WEIGHT_SAMPLES, "as much as any other");
	if (suits_weight(browser, WEIGHT_LATENCY))
		dialog_add_item(menu, 'l', ACTION_WEIGHT, WEIGHT_LATENCY,
				"latency: its time, shared among the threads that ran");
	if (suits_weight(browser, WEIGHT_WALL))
		dialog_add_item(menu, 'w', ACTION_WEIGHT, WEIGHT_WALL,
				"wall: its time, on and off the CPU together");
	add_quantities(browser, ACTION_WEIGHT, WEIGHT_FIELD);
}

static void weigh(struct browser *browser, struct command command)
{
	if (command.argument == WEIGHT_PERIOD) {
		zooms_lift(&browser->zooms, ZOOM_WEIGHT);
		return;
	}
	struct filter *filter = zooms_begin(&browser->zooms, ZOOM_WEIGHT);
	filter->weight = (enum weight_kind)command.argument;
	filter->weight_field = command.text ? zooms_keep(&browser->zooms, command.text) : NULL;
}

static void offer_stats(struct browser *browser, struct command command)
{
	(void)command;
	dialog_open(&browser->dialog, DIALOG_MENU, "Count, mean, median, P99 and maximum of");
	if (!add_quantities(browser, ACTION_STATS, 0) && !browser->chosen_stats) {
		browser->dialog.kind = DIALOG_NONE;
		browser_say(browser, "%s has no field that is an amount.", event_name(browser));
	} else if (browser->chosen_stats) {
		dialog_add_item(&browser->dialog, 'n', ACTION_STATS, 0, "%s",
				browser->selection->filter.weight == WEIGHT_FIELD ? "the weight"
										  : "nothing");
	}
}

static void choose_stats(struct browser *browser, struct command command)
{
	browser_unload(browser, VIEW_FUNCTIONS);
	browser->options.measures.stats_field = browser->chosen_stats =
		command.text ? zooms_keep(&browser->zooms, command.text) : NULL;
}

static bool has_group(const struct browser *browser)
{
	return event_group_of(browser->profile, browser->zooms.filter.event).len > 1;
}

static void toggle_group(struct browser *browser, struct command command)
{
	(void)command;
	struct browser_options *options = &browser->options;
	if (!options->measures.group && !has_group(browser)) {
		browser_say(browser, "No other event was recorded together with this one.");
		return;
	}
	browser_unload(browser, VIEW_FUNCTIONS);
	browser_unload(browser, VIEW_ANNOTATION);
	options->measures.group ^= true;
	options->annotation.group = options->measures.group;
}

static void ask_where(struct browser *browser, struct command command)
{
	(void)command;
	dialog_prompt(&browser->dialog, "Keep samples where", ACTION_WHERE_TYPED);
	buffer_put_text(&browser->dialog.typed, buffer_text(&browser->refused_where));
	browser->refused_where.len = 0;
}

static void add_where(struct browser *browser, struct command command)
{
	if (!*command.text)
		return;
	struct error *error =
		check_where(browser, command.text, browser_shown_selection(browser)->filter.event);
	if (error) {
		browser_say(browser, "%s", error->message);
		error_destroy(error);
		buffer_put_text(&browser->refused_where, command.text);
	} else if (!zooms_has_where(&browser->zooms, command.text)) {
		zooms_toggle_where(&browser->zooms, command.text);
	}
}

/* Appends an expression for each field that the row under the cursor has as a key. */
static void list_matches(struct browser *browser, const struct focus *focus, name_list *out)
{
	AUTO_BUFFER struct buffer value = { 0 }, text = { 0 };
	for (size_t i = 0; focus->table && i < focus->table->keys.len; i++) {
		const struct profile *profile = focus->table->selection->profile;
		const struct sort_key *key = focus->table->keys.keys[i];
		if (key->scope != SCOPE_SAMPLE)
			continue;
		struct field_cell cell;
		value.len = text.len = 0;
		const bool is_present = field_find(profile, key->name, focus->place.sample, &cell);
		if (is_present)
			field_cell_put(&value, profile, cell);
		where_put_match(&text,
				where_name_is_common(key->name) ? prefixed(browser, key->name)
								: key->name,
				is_present ? buffer_text(&value) : NULL);
		vec_push(out, zooms_keep(&browser->zooms, buffer_text(&text)));
	}
}

static void add_match(struct browser *browser, char key, const char *match)
{
	dialog_add_item(&browser->dialog, key, ACTION_ZOOM_WHERE, 0, "Zoom %s %s",
			zooms_has_where(&browser->zooms, match) ? "out of" : "into", match);
	set_item_text(&browser->dialog, match);
}

static void zoom_value(struct browser *browser, struct command command)
{
	(void)command;
	const struct focus focus = browser_focus(browser);
	AUTO_VEC name_list matches = { 0 };
	list_matches(browser, &focus, &matches);
	if (!matches.len) {
		browser_say(browser,
			    "This row stands for no field's value. In view 1, s sorts by one.");
	} else if (matches.len == 1) {
		zooms_toggle_where(&browser->zooms, matches.data[0]);
	} else {
		dialog_open(&browser->dialog, DIALOG_MENU, "Values of this row");
		for (size_t i = 0; i < matches.len; i++)
			add_match(browser, (char)(i < 9 ? '1' + i : 0), matches.data[i]);
	}
}

static void zoom_where(struct browser *browser, struct command command)
{
	zooms_toggle_where(&browser->zooms, command.text);
}

void field_commands_add_actions(struct browser *browser, const struct focus *focus)
{
	struct dialog *menu = &browser->dialog;
	const bool in_table = browser->view == VIEW_FUNCTIONS;
	AUTO_VEC name_list matches = { 0 }, fields = { 0 }, quantities = { 0 };
	list_matches(browser, focus, &matches);
	list_fields(browser, false, &fields);
	list_fields(browser, true, &quantities);
	for (size_t i = 0; i < matches.len; i++)
		add_match(browser, matches.len == 1 ? '=' : 0, matches.data[i]);
	if (fields.len)
		dialog_add_item(menu, 'f', ACTION_WHERE, 0, "Filter by fields...");
	if (quantities.len)
		dialog_add_item(menu, 'W', ACTION_WEIGHT_MENU, 0, "Weigh by a field...");
	if (quantities.len && in_table) {
		dialog_add_item(menu, 'S', ACTION_STATS_MENU, 0, "Summarise a field...");
		dialog_add_item(menu, 'D', ACTION_MEASURES, 0, "Show the row's histogram");
	}
	if (in_table && has_group(browser))
		dialog_add_item(menu, 'x', ACTION_GROUP, 0, "%s the other events",
				browser->options.measures.group ? "Hide" : "Show");
}

void field_commands_perform(struct browser *browser, struct command command)
{
	static void (*const handlers[ACTION_COUNT])(struct browser *, struct command) = {
		[ACTION_ZOOM_VALUE] = zoom_value,     [ACTION_ZOOM_WHERE] = zoom_where,
		[ACTION_WHERE] = ask_where,	      [ACTION_WHERE_TYPED] = add_where,
		[ACTION_WEIGHT_MENU] = offer_weights, [ACTION_WEIGHT] = weigh,
		[ACTION_STATS_MENU] = offer_stats,    [ACTION_STATS] = choose_stats,
		[ACTION_GROUP] = toggle_group,
	};
	if (handlers[command.action])
		handlers[command.action](browser, command);
}
