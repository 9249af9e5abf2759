/* A PE image, its metadata, and the PDB that it may hold. */
#include "fuzz.h"
#include "image/pdb.h"
#include "metadata/method_text.h"

enum { MOST_METHODS = 128, LARGEST_PDB = 1 << 20 };

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct buffer_memory file = buffer_memory_over(0, data, size);
    struct pe_image image;
    struct metadata metadata;
    struct pe_debug_info info;
    if (!pe_open(&image, &file.memory, 0) ||
        !metadata_open(&metadata, &file.memory, image.metadata))
        return 0;
    bool has_pdb = pe_debug_info(&image, &info) &&
                   pdb_embedded_size(&file.memory, info.embedded) <= LARGEST_PDB;
    AUTO(pdb_release)
    struct pdb *pdb = has_pdb ? pdb_open_embedded(&file.memory, info.embedded, info.id) : NULL;
    for (uint32_t row = 1; row <= MIN(metadata.tables[TABLE_METHOD_DEF].count, MOST_METHODS);
         row++) {
        AUTO(method_text_release) struct method_text text = {0};
        AUTO(array_release) char *source = NULL;
        metadata.failed = false;
        pe_span_at(&image, metadata_cell(&metadata, METHOD_DEF_RVA, row), 1);
        method_text_read(&metadata, metadata_method_owner(&metadata, row), row, NULL, &text);
        if (pdb)
            pdb_line(pdb, row, 0, &source);
    }
    return 0;
}
