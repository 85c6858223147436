#include "record/events/list.h"

#include "libcommon/base/text.h"
#include "record/events/features.h"
#include "record/events/names.h"
#include "record/events/tracefs.h"
#include "record/host/folder.h"
#include "record/host/machine.h"
#include "record/host/remedy.h"

#include <errno.h>

struct listing {
	FILE *out;
	const struct event_dirs *dirs;
	const char *word;
};

static PRINTF_LIKE(3, 4) void print(const struct listing *listing, const char *kind,
				    const char *name_format, ...)
{
	va_list args;
	va_start(args, name_format);
	AUTO_FREE char *name = xvasprintf(name_format, args);
	va_end(args);
	if (listing->word && !strcasestr(name, listing->word) && !strcasestr(kind, listing->word))
		return;
	AUTO_BUFFER struct buffer safe = { 0 };
	text_put_safe(&safe, name);
	fprintf(listing->out, "%-56s %s\n", buffer_text(&safe), kind);
}

static void list_named_events(const struct listing *listing)
{
	struct named_event event;
	bool has_hardware = false, refused = false;
	for (size_t i = 0; event_names_get(i, &event); i++) {
		struct perf_event_attr attr = features_dummy_attr(0);
		attr.type = event.type;
		attr.config = event.config;
		attr.sample_period = 1000000;
		attr.exclude_guest = 1;
		const int errnum = features_try_event(&attr, 0, -1);
		const bool is_software = event.type == PERF_TYPE_SOFTWARE;
		refused |= errnum == EACCES || errnum == EPERM;
		if (errnum && !(refused && is_software))
			continue;
		has_hardware |= !is_software;
		print(listing, is_software ? "software" : "hardware", "%s%s%s", event.name,
		      event.alias ? " or " : "", event.alias ?: "");
	}
	if (has_hardware)
		print(listing, "hardware, by raw code", "rHEX");
	else if (!listing->word)
		fprintf(listing->out, "# no hardware events: %s%s\n",
			refused ? "krec may not try them; "
				: "this machine has no PMU that can sample",
			refused ? remedy_for_refusal(CAP_PERFMON) : "");
}

static void list_pmus(const struct listing *listing)
{
	const char *dir = listing->dirs->pmu_dir;
	AUTO_FOLDER struct folder pmus = folder_list("%s", dir);
	vec_for_each(pmu, &pmus) {
		/* Their terms are of no use without a name, which only a probe's syntax gives. */
		if (strcmp(*pmu, "kprobe") == 0 || strcmp(*pmu, "uprobe") == 0)
			continue;
		AUTO_FOLDER struct folder events = folder_list("%s/%s/events", dir, *pmu);
		vec_for_each(event, &events)
			if (!strchr(*event, '.'))
				print(listing, "PMU", "%s/%s/", *pmu, *event);
		AUTO_FOLDER struct folder terms = folder_list("%s/%s/format", dir, *pmu);
		AUTO_BUFFER struct buffer all = { 0 };
		vec_for_each(term, &terms)
			buffer_printf(&all, "%s%s=N", all.len ? "," : "", *term);
		if (all.len)
			print(listing, "PMU, by terms", "%s/%s/", *pmu, buffer_text(&all));
	}
	if (machine_inode("%s/breakpoint", dir))
		print(listing, "breakpoint", "mem:ADDR[/LEN][:rwx]");
}

static void list_probes(const struct listing *listing)
{
	if (machine_inode("%s/kprobe", listing->dirs->pmu_dir)) {
		print(listing, "probe", "kprobe:FUNCTION[+OFFSET]");
		print(listing, "probe", "kretprobe:FUNCTION");
	}
	if (machine_inode("%s/uprobe", listing->dirs->pmu_dir)) {
		print(listing, "probe", "uprobe:PATH:FUNCTION[+OFFSET]");
		print(listing, "probe", "uretprobe:PATH:FUNCTION");
		print(listing, "probe", "usdt:PATH:PROVIDER:NAME");
	}
}

static void list_tracepoints(const struct listing *listing)
{
	const char *dir = listing->dirs->tracefs_dir;
	if (!dir) {
		if (!listing->word)
			fprintf(listing->out, "# no tracepoints: krec cannot read tracefs; %s\n",
				tracefs_remedy());
		return;
	}
	AUTO_FOLDER struct folder systems = folder_list("%s/events", dir);
	vec_for_each(system, &systems) {
		AUTO_FOLDER struct folder names = folder_list("%s/events/%s", dir, *system);
		vec_for_each(name, &names)
			if (machine_inode("%s/events/%s/%s/id", dir, *system, *name))
				print(listing, "tracepoint", "%s:%s", *system, *name);
	}
}

void event_list_print(FILE *out, const struct event_dirs *dirs, const char *word)
{
	const struct listing listing = { out, dirs, word };
	list_named_events(&listing);
	list_pmus(&listing);
	list_probes(&listing);
	list_tracepoints(&listing);
}
