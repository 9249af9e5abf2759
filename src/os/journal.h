/* The new messages of the system journal, read through journalctl: its files have no stable format,
 * and a static executable cannot load libsystemd. Our own messages are left out. */
#pragma once
#include "base/error.h"
#include "util/lines.h"

struct journal;

/* NULL if there is no journal that we may read. */
struct journal *journal_open(struct error *err);
void journal_close(struct journal *journal);

/* Sends what has arrived, until `deadline`. False while journalctl is not running; it is started
 * again every few seconds. */
bool journal_read(struct journal *journal, uint64_t deadline, struct line_sink *sink);
