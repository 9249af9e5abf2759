/* The triggers that a record can fire. */
#pragma once
#include "capture/record.h"
#include "capture/tables.h"
#include "trigger/armed.h"

/* Fires the trigger if the record meets its condition. */
void match_record(const struct tables *tables, struct armed_trigger *armed,
                  const struct record *record);
