/* The modes that get a file ready to attach: --verify, --audit and --pack. */
#pragma once

#include "report/cli/session.h"

MUST_USE struct error *sharing_verify(struct session *session);
MUST_USE struct error *sharing_audit(struct session *session);
MUST_USE struct error *sharing_pack(struct session *session);
