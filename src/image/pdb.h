/* Source lines from a portable PDB. */
#pragma once
#include "metadata/metadata.h"

struct pdb;

/* These return NULL unless the PDB is sound and its id is `id`. The first takes over `fd`. */
struct pdb *pdb_open_file(int fd, const uint8_t id[PDB_ID_SIZE]);
struct pdb *pdb_open_embedded(struct memory *memory, struct span embedded,
                              const uint8_t id[PDB_ID_SIZE]);
void pdb_release(struct pdb **pdb);

/* How much memory pdb_open_embedded would keep: check it first. */
uint32_t pdb_embedded_size(struct memory *memory, struct span embedded);

/* The line of the statement at an IL offset of a row of MethodDef, or 0. Its file's path is
 * appended to the growing text `file`. */
uint32_t pdb_line(struct pdb *pdb, uint32_t method, uint32_t il_offset, char **file);
