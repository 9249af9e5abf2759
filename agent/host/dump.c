#include "host/dump.h"

#include <inttypes.h>

#include "base/alloc.h"
#include "base/text.h"
#include "host/log.h"
#include "host/tokens.h"
#include "il/opcodes.h"

static const char *opcode_name(enum clrlens_opcode opcode)
{
    /* Made from clrlens_opcodes.h by the build. */
    static const struct {
        uint16_t opcode;
        char name[16];
    } names[] = {
#include "opcode_names.inc"
    };
    size_t i = 0;
    while (i + 1 < COUNT_OF(names) && names[i].opcode != opcode)
        i++;
    return names[i].name;
}

static void add_operand(const struct clrlens_module *module, const struct clrlens_instruction *at,
                        char **line)
{
    char name[2 * METADATA_MAX_NAME];
    enum operand_kind kind = opcode_facts(at->opcode).operand;
    if (kind == OPERAND_TOKEN)
        text_append(line, " 0x%08" PRIx64 " %s", at->operand,
                    tokens_name(module, (uint32_t)at->operand, name, sizeof name) ? name : "");
    else if (kind == OPERAND_BRANCH)
        text_append(line, " IL_%04x", il_node(at->target)->offset);
    else if (kind != OPERAND_NONE && kind != OPERAND_SWITCH)
        text_append(line, " %" PRId64, at->operand);
    for (int64_t i = 0; kind == OPERAND_SWITCH && i < at->operand; i++)
        text_append(line, " IL_%04x", il_node(at->targets[i])->offset);
}

void dump_il(const struct client *client, const struct clrlens_module *module, uint32_t token,
             const struct il_code *code, const char *when)
{
    static const char *const kinds[] = {"catch", "filter", "finally", "clause", "fault"};
    const char *guid = client->identity.guid;
    if (!log_is_on(guid, CLRLENS_LOG_DUMP))
        return;
    struct module_scope scope = tokens_scope(module);
    AUTO(il_release) struct il_body body;
    struct error err;
    bool is_whole = il_decode(&body, &scope.scope, (struct cursor){0}, code, &err);
    char name[2 * METADATA_MAX_NAME] = "";
    tokens_name(module, token, name, sizeof name);
    /* One entry, so that those of several threads do not mingle. */
    AUTO(array_release) char **lines = NULL;
    const char *editor = guid ? client->identity.name : "flow";
    arrput(lines, xasprintf("%s of %s, %s %s:%s", name, module->name, when, editor,
                            is_whole ? "" : " damaged"));
    for (const struct clrlens_instruction *at = body.graph.first; is_whole && at; at = at->next) {
        AUTO(array_release) char *line = NULL;
        text_append(&line, "  IL_%04x %s", il_node(at)->offset, opcode_name(at->opcode));
        add_operand(module, at, &line);
        arrput(lines, xstrdup(line));
    }
    for (const struct clrlens_clause *clause = body.graph.clauses; is_whole && clause;
         clause = clause->next)
        arrput(lines,
               xasprintf("  try IL_%04x to IL_%04x %s IL_%04x to IL_%04x",
                         il_node(clause->try_first)->offset, il_node(clause->try_last)->offset,
                         kinds[MIN(clause->kind, CLRLENS_FAULT)],
                         il_node(il_clause_entry(clause))->offset,
                         il_node(clause->handler_last)->offset));
    log_dump(guid, lines);
    ARRAY_EACH (line, lines)
        free(*line);
}
