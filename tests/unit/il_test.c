#include "base/alloc.h"
#include "il/body.h"
#include "metadata/signature.h"
#include "unit.h"

enum { STATIC_INT_OF_INT = 0x06000001, LOCALS = 0x11000001 };

static const uint8_t int_of_int[] = {0, 1, ELEMENT_I4, ELEMENT_I4};

static struct cursor signature_of(const struct il_scope *scope, uint32_t token)
{
    static const uint8_t one_int[] = {CONVENTION_LOCALS, 1, ELEMENT_I4};
    (void)scope;
    return token == LOCALS ? cursor_over(one_int, sizeof one_int)
                           : cursor_over(int_of_int, sizeof int_of_int);
}

static bool has_token(const struct il_scope *scope, uint32_t token)
{
    (void)scope;
    return token == STATIC_INT_OF_INT;
}

static uint32_t define_signature(const struct il_scope *scope, const uint8_t *bytes, uint32_t size)
{
    (void)scope, (void)bytes, (void)size;
    return LOCALS;
}

static const struct il_scope scope = {signature_of, has_token, define_signature};

/* clang-format off */
static const uint8_t sample[] = {
    0x1b, 0x30, 2, 0, 27, 0, 0, 0, 1, 0, 0, 0x11,
    0x02, 0x45, 1, 0, 0, 0, 2, 0, 0, 0, /* 00 ldarg.0; 01 switch (0c) */
    0x15, 0x2a,                         /* 0a ldc.i4.m1; 0b ret */
    0x1f, 0xf6, 0x28, 1, 0, 0, 6, 0x0a, /* 0c try { ldc.i4.s -10; 0e call; 13 stloc.0 */
    0xde, 3,                            /* 14 leave.s 19 } */
    0x00, 0x00, 0xdc,                   /* 16 finally { nop; nop; endfinally } */
    0x06, 0x2a, 0,                      /* 19 ldloc.0; 1a ret */
    1, 16, 0, 0, 2, 0, 0x0c, 0, 10, 0x16, 0, 3, 0, 0, 0, 0,
};
/* clang-format on */

static bool decode(struct il_body *body, const uint8_t *bytes, size_t size, struct error *err)
{
    AUTO(il_code_release) struct il_code code = {0};
    bytes_append(&code.bytes, bytes, size);
    return il_decode(body, &scope, cursor_over(int_of_int, sizeof int_of_int), &code, err);
}

static struct clrlens_instruction *at(const struct il_body *body, int32_t offset)
{
    struct clrlens_instruction *found = body->graph.first;
    while (found->original_offset != offset)
        found = found->next;
    return found;
}

TEST(an_insertion_takes_over_branches_and_ranges_and_keeps_the_map)
{
    struct error err;
    AUTO(il_release) struct il_body body;
    assert_true(decode(&body, sample, sizeof sample, &err));
    assert_int_equal(at(&body, 0x0c)->operand, -10);
    struct clrlens_instruction *added =
        il_insert_before(&body.graph, at(&body, 0x0c), CLRLENS_LDC_I8, 1);
    for (int i = 0; i < 300; i++)
        il_insert_after(&body.graph, added, i < 150 ? CLRLENS_POP : CLRLENS_DUP, 0);
    il_insert_before(&body.graph, at(&body, 0x0c), CLRLENS_POP, 0);
    AUTO(il_code_release) struct il_code code = {0};
    assert_true(il_verify(&body, &err) && il_encode(&body, &code, &err));

    AUTO(il_release) struct il_body again;
    assert_true(il_decode(&again, &scope, body.signature, &code, &err));
    assert_int_equal(again.max_stack, 151);
    assert_int_equal(at(&again, 1)->targets[0]->opcode, CLRLENS_LDC_I8);
    assert_ptr_equal(again.graph.clauses->try_first, at(&again, 1)->targets[0]);
    assert_ptr_equal(again.graph.clauses->try_last->target, at(&again, 0x19));
    assert_int_equal(il_node(at(&again, 0x0c))->offset, 0x0c + 9 + 301);
}

TEST(a_new_clause_goes_before_those_that_enclose_it)
{
    struct error err;
    AUTO(il_release) struct il_body body;
    assert_true(decode(&body, sample, sizeof sample, &err));
    struct clrlens_instruction *end =
        il_insert_after(&body.graph, at(&body, 0x14), CLRLENS_ENDFINALLY, 0);
    body.graph.clauses->try_last = end;
    il_add_clause(&body.graph, &(struct clrlens_clause){.kind = CLRLENS_FAULT,
                                                        .try_first = at(&body, 0x0c),
                                                        .try_last = at(&body, 0x14),
                                                        .handler_first = end,
                                                        .handler_last = end});
    assert_true(il_verify(&body, &err));
    assert_int_equal(body.graph.clauses->kind, CLRLENS_FAULT);
}

TEST(each_invalid_edit_is_named)
{
    static const struct {
        int32_t after;
        enum clrlens_opcode opcode;
        int32_t operand, target;
        const char *fault;
    } edits[] = {
        {0x0a, CLRLENS_ADD, 0, -1, "too few values"},
        {0x0a, CLRLENS_DUP, 0, -1, "ret finds too much"},
        {0x0a, CLRLENS_LDLOC, 1, -1, "no such local"},
        {0x0a, CLRLENS_LDARG, 1, -1, "no such argument"},
        {0x0a, CLRLENS_CALL, 7, -1, "no such token"},
        {0x0a, 0x24, 0, -1, "no such instruction"},
        {0x0a, CLRLENS_BR, 0, -1, "no target"},
        {0x0a, CLRLENS_BR, 0, 0x00, "different stacks"},
        {0x0a, CLRLENS_BR, 0, 0x0e, "enters a try block"},
        {0x01, CLRLENS_BR, 0, 0x16, "enters a handler"},
        {0x13, CLRLENS_BR, 0, 0x19, "out of a try block"},
        {0x16, CLRLENS_LEAVE, 0, 0x19, "out of a handler"},
        {0x0e, CLRLENS_RET, 0, -1, "inside a try block"},
        {0x01, CLRLENS_RETHROW, 0, -1, "outside its kind of handler"},
        {0x0c, CLRLENS_VOLATILE, 0, -1, "prefix is parted"},
        {0x0e, CLRLENS_TAIL, 0, -1, "prefix is parted"},
    };
    for (size_t i = 0; i < COUNT_OF(edits); i++) {
        struct error err;
        AUTO(il_release) struct il_body body;
        assert_true(decode(&body, sample, sizeof sample, &err));
        il_insert_after(&body.graph, at(&body, edits[i].after), edits[i].opcode, edits[i].operand)
            ->target = edits[i].target < 0 ? NULL : at(&body, edits[i].target);
        assert_false(il_verify(&body, &err));
        if (!strstr(err.message, edits[i].fault))
            fail_msg("'%s' is not '%s'", err.message, edits[i].fault);
    }
}

TEST(only_its_own_catch_blocks_may_leave_into_a_try_block)
{
    /* clang-format off */
    static const uint8_t retries[] = {
        0x0b, 0x30, 1, 0, 12, 0, 0, 0, 0, 0, 0, 0,
        0x00, 0xde, 7,    /* 00 try { nop; 01 leave.s 0a } */
        0x26, 0xde, 0xfb, /* 03 catch { pop; leave.s 01 } */
        0x26, 0xde, 0xf8, /* 06 catch { pop; leave.s 01 } */
        0x00, 0x16, 0x2a, /* 09 nop; 0a ldc.i4.0; ret */
        1, 28, 0, 0,
        0, 0, 0, 0, 3, 3, 0, 3, 1, 0, 0, 6,
        0, 0, 0, 0, 3, 6, 0, 3, 1, 0, 0, 6,
    };
    /* clang-format on */
    struct error err;
    AUTO(il_release) struct il_body body;
    assert_true(decode(&body, retries, sizeof retries, &err) && il_verify(&body, &err));
    il_insert_after(&body.graph, at(&body, 0x0a), CLRLENS_LEAVE, 0)->target = at(&body, 1);
    assert_false(il_verify(&body, &err));
    assert_non_null(strstr(err.message, "enters a try block"));
}

TEST(a_filter_ends_with_one_value)
{
    /* clang-format off */
    static const uint8_t filtered[] = {
        0x0b, 0x30, 2, 0, 12, 0, 0, 0, 0, 0, 0, 0,
        0x00, 0xde, 7,          /* 00 try { nop; leave.s 0a } */
        0x26, 0x17, 0xfe, 0x11, /* 03 filter { pop; 04 ldc.i4.1; endfilter } */
        0x26, 0xde, 0,          /* 07 { pop; leave.s 0a } */
        0x16, 0x2a,             /* 0a ldc.i4.0; ret */
        1, 16, 0, 0, 1, 0, 0, 0, 3, 7, 0, 3, 3, 0, 0, 0,
    };
    /* clang-format on */
    struct error err;
    AUTO(il_release) struct il_body body;
    assert_true(decode(&body, filtered, sizeof filtered, &err) && il_verify(&body, &err));
    il_insert_after(&body.graph, at(&body, 4), CLRLENS_DUP, 0);
    assert_false(il_verify(&body, &err));
    assert_non_null(strstr(err.message, "endfilter finds too much"));
}

TEST(damaged_il_is_refused_or_survives_a_round_trip)
{
    unsigned valid = 0;
    srandom(1);
    for (int round = 0; round < 100000; round++) {
        uint8_t bytes[sizeof sample];
        memcpy(bytes, sample, sizeof bytes);
        for (long left = 1 + random() % 3; left; left--)
            bytes[random() % sizeof bytes] = (uint8_t)random();
        struct error err;
        AUTO(il_release) struct il_body body;
        if (!decode(&body, bytes, sizeof bytes - (round % 8 == 0), &err) || !il_verify(&body, &err))
            continue;
        AUTO(il_code_release) struct il_code code = {0};
        AUTO(il_release) struct il_body again = {0};
        assert_true(il_encode(&body, &code, &err) &&
                    il_decode(&again, &scope, body.signature, &code, &err) &&
                    il_verify(&again, &err));
        valid++;
    }
    assert_in_range(valid, 1000, 50000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_insertion_takes_over_branches_and_ranges_and_keeps_the_map),
        cmocka_unit_test(a_new_clause_goes_before_those_that_enclose_it),
        cmocka_unit_test(each_invalid_edit_is_named),
        cmocka_unit_test(only_its_own_catch_blocks_may_leave_into_a_try_block),
        cmocka_unit_test(a_filter_ends_with_one_value),
        cmocka_unit_test(damaged_il_is_refused_or_survives_a_round_trip),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
