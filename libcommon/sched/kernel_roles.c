#include "libcommon/sched/kernel_roles.h"

#include "libcommon/base/text.h"

/* The starts of names, less their leading underscores. The first match counts. */
static const struct {
	enum kernel_role role;
	const char *starts;
} roles[] = {
	{ ROLE_TRACING,
	  "perf_trace_ do_perf_trace_ traceiter_ perf_event_task_ prepare_task_switch" },
	{ ROLE_SCHEDULER, "schedule preempt_schedule cond_resched io_schedule switch_to" },
	{ ROLE_WAKING, "try_to_wake_up wake_up default_wake_function autoremove_wake_function "
		       "woken_wake_function pollwake swake_up ep_autoremove_wake_function "
		       "wake_bit_function wake_page_function var_wake_function child_wait_callback "
		       "percpu_rwsem_wake_function ep_poll_callback" },
	{ ROLE_ENTRY, "entry_SYSCALL do_syscall_64 x64_sys_call el0t_64_sync el0_svc do_el0_svc "
		      "invoke_syscall ret_from_fork" },
	{ ROLE_FUTEXES, "futex_wait_multiple futex_sleep_multiple" },
	{ ROLE_FUTEX, "futex_wait futex_lock_pi" },
	{ ROLE_LOCK, "mutex_lock ww_mutex_lock rwsem_down_ percpu_rwsem_wait down_common "
		     "rt_mutex_slowlock rwbase_" },
	{ ROLE_INTERRUPT, "handle_softirqs do_softirq asm_sysvec_ asm_common_interrupt "
			  "asm_fred_entrypoint el1h_64_irq el0t_64_irq" },
	{ ROLE_TIMER, "hrtimer_wakeup hrtimer_run_queues process_timeout call_timer_fn run_timer" },
	{ ROLE_DISK,
	  "blk_ bio_endio scsi_ nvme_ virtblk_ end_page_writeback folio_end_ end_buffer_" },
	{ ROLE_NETWORK, "net_rx_action napi_poll netif_receive_skb sock_def_ sk_stream_write_space "
			"tcp_ udp_ virtio_transport_" },
};

enum kernel_role kernel_role_of(const char *function)
{
	function += strspn(function, "_");
	for (size_t i = 0; i < ARRAY_SIZE(roles); i++)
		if (text_starts_with_any(function, roles[i].starts))
			return roles[i].role;
	return ROLE_NONE;
}
