/* The triggers that a record can fire. */
#pragma once
#include "capture/record.h"
#include "capture/tables.h"
#include "trigger/armed.h"

/* Fires the trigger if the record meets its condition. */
void match_record(const struct tables *tables, struct armed_trigger *armed,
                  const struct record *record);

/* The two halves of that for `request>`. `ending` is added to the hit's detail. */
bool is_slow_request(const struct tables *tables, const struct armed_trigger *armed,
                     const struct request *request);
void fire_slow_request(const struct tables *tables, struct armed_trigger *armed,
                       const struct request *request, const char *ending);
