/* The modes that check a file before it is sent, or after it has come. */
#pragma once

#include "report/cli/invocation.h"

MUST_USE struct error *sharing_verify(struct invocation *invocation);
MUST_USE struct error *sharing_audit(struct invocation *invocation);
