/* Decodes nettrace 4 to 6 as it arrives, from a file or a socket, in pieces of any size.
 * Events of one thread come in order; those of different threads need not. */
#pragma once
#include "base/error.h"
#include "nettrace/nettrace_blocks.h"

struct nettrace {
    struct nettrace_blocks blocks; /* what has been read from them */
    bool ended;                    /* its writer has finished it */
    uint32_t blocks_skipped;       /* as damaged */

    bool expects_version_3;
    bool searching; /* for the next block, after damage */
    uint64_t offset;
    uint8_t *pending; /* the start of a block whose end has not yet arrived */
};

/* Whether these first bytes of a file are, or were cut from, a nettrace header. */
bool nettrace_recognise(const uint8_t *data, size_t size);

void nettrace_init(struct nettrace *trace, struct nettrace_listener *listener);

/* After nettrace_init: the stream is of version 3, which has no magic to be recognised by. Its
 * events are in time order, and it does not tell of those that were dropped. */
void nettrace_expect_version_3(struct nettrace *trace);

void nettrace_deinit(struct nettrace *trace);

/* Fails only on a header that is damaged or of a version which this release does not read. */
bool nettrace_feed(struct nettrace *trace, const uint8_t *data, size_t size, struct error *err);
