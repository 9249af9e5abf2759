/* The finding repeated-query: one request sends the same database command again and again, as a
 * loop does that loads one row's children at a time ("N+1"). */
#pragma once
#include "events/event_output.h"

/* How often one request has sent one command. */
struct query_tally {
    uint64_t hash, total_ns;
    uint32_t count;
    char *sql, *sender; /* NULL until it has been repeated */
};

/* Adds a command that has ended to the growing array of its request. */
void query_tallies_add(struct query_tally **tallies, const struct tables *tables,
                       const struct outgoing_call *command);
void query_tallies_release(struct query_tally **tallies);

/* Zero it to start. */
struct repeated_queries {
    struct repetition *all;
    uint32_t last_id;
    uint64_t next_send_ns;
};

void repeated_queries_deinit(struct repeated_queries *queries);

/* Takes the tallies of a request that has ended. */
void repeated_queries_add(struct repeated_queries *queries, const struct tables *tables,
                          const struct request *request, const struct query_tally *tallies);

/* Sends the findings that have changed, once a second unless `final`. */
void repeated_queries_send(struct repeated_queries *queries, struct event_output *output,
                           uint64_t known_ns, bool final);
