#include "record/host/remedy.h"

#include "record/host/machine.h"

#include <unistd.h>

const char *remedy_for_refusal(uint32_t capability)
{
#define ROW(name)                                                                \
	[name] = {                                                               \
		"run krec with sudo, or with " #name,                            \
		"give the container or service " #name ", or record on the host" \
	}
	static const struct {
		const char *for_user;
		const char *for_root;
	} texts[] = { ROW(CAP_IPC_LOCK),   ROW(CAP_PERFMON),   ROW(CAP_SYSLOG), ROW(CAP_SYS_ADMIN),
		      ROW(CAP_SYS_PTRACE), ROW(CAP_SYS_RAWIO), ROW(CAP_BPF) };
#undef ROW
	if (machine_self()->in_user_namespace)
		return "record from outside this user namespace, whose privileges do not count";
	if (!machine_has_capability(capability))
		return machine_self()->is_root ? texts[capability].for_root
					       : texts[capability].for_user;
	return !machine_self()->is_root
		       ? "run krec with sudo"
		       : "see dmesg for the lockdown mode or security module that forbids it";
}

const char *remedy_for_hidden_addresses(void)
{
	if (machine_self()->kptr_restrict < 2)
		return remedy_for_refusal(CAP_SYSLOG);
	return machine_has_capability(CAP_SYSLOG) && !machine_self()->in_user_namespace
		       ? "set kernel.kptr_restrict to 1"
		       : "set kernel.kptr_restrict to 1, and record with CAP_SYSLOG on the host";
}

/* Only in the name of a tracepoint or a probe does more than modifiers follow a colon. */
static bool names_traced_event(const char *list)
{
	for (const char *at = list; (at = strchr(at, ':'));) {
		at += 1 + strspn(at + 1, "ukhGHpPS");
		if (!strchr(":,/}", *at))
			return !strstr(list, "mem:") || strstr(list, "kmem:");
	}
	return false;
}

const char *remedy_for_rate(const struct sampling_settings *sampling, bool wants_more)
{
	vec_for_each(list, &sampling->events) {
		if (strstr(*list, "period="))
			return wants_more ? "lower period= in -e" : "raise period= in -e";
		if (strstr(*list, "freq="))
			return wants_more ? "raise freq= in -e" : "lower freq= in -e";
	}
	if (sampling->period)
		return wants_more ? "lower the period (-c)" : "raise the period (-c)";
	vec_for_each(list, &sampling->events)
		if (!sampling->frequency_hz && names_traced_event(*list))
			return wants_more ? "check the event and its --filter"
					  : "sample fewer of the hits (--filter, -c)";
	return wants_more ? "raise the rate (-F)" : "lower the rate (-F)";
}
