/* A recorder that goes on after the command that started it has returned. */
#pragma once
#include "base/error.h"

/* Returns in two processes. In the new one, `*starter` is its link to the first. The first waits,
 * and returns with `*starter` -1 once the new one has detached. If the new one exits instead, it
 * has said why, and the first exits with the same status. */
bool background_start(int *starter, struct error *err);

/* Opens a private file to append to, without following a link. -1, with errno set, on failure. */
int background_open_log(const char *path);

/* Sends our output to `log`, lets the starter return, and sets `*starter` to -1. False if the
 * starter has gone. */
bool background_detach(int *starter, int log);
