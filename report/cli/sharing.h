/* The modes that get a file ready to attach: --verify, --audit and --pack. */
#pragma once

#include "report/cli/invocation.h"

MUST_USE struct error *sharing_verify(struct invocation *invocation);
MUST_USE struct error *sharing_audit(struct invocation *invocation);
MUST_USE struct error *sharing_pack(struct invocation *invocation);
