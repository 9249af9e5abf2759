/* The threads of a runtime in a container, which know themselves by other ids than we do. */
#include "base/alloc.h"
#include "clr/threads.h"
#include "unit.h"

enum { THREADS = 3, BASE = 0x1000 };

struct made_up_thread {
    uint64_t link;
    uint32_t os_id, managed_id;
    uint8_t rest[496];
};

static struct made_up_store {
    uint64_t first, count;
    struct made_up_thread threads[THREADS];
} store;

static pid_t outer_ids[THREADS];
static unsigned questions;

static uint64_t address_of(size_t index)
{
    return BASE + offsetof(struct made_up_store, threads) + index * sizeof *store.threads;
}

static void set_thread(size_t index, pid_t outer, uint32_t inner)
{
    outer_ids[index] = outer;
    store.threads[index] = (struct made_up_thread){
        index + 1 < THREADS ? address_of(index + 1) : 0, inner, (uint32_t)index + 1, {0}};
}

static pid_t *list_threads(__attribute__((unused)) struct target *target)
{
    pid_t *tids = NULL;
    for (size_t i = 0; i < THREADS; i++)
        arrput(tids, outer_ids[i]);
    return tids;
}

static pid_t inner_tid(__attribute__((unused)) struct target *target, pid_t tid)
{
    questions++;
    for (size_t i = 0; i < THREADS; i++)
        if (outer_ids[i] == tid)
            return (pid_t)store.threads[i].os_id;
    return 0;
}

static struct managed_threads three_threads(void)
{
    static const struct target_operations operations = {.list_threads = list_threads,
                                                        .inner_tid = inner_tid};
    static struct target target = {.operations = &operations};
    static struct buffer_memory memory;
    static struct clr clr = {.target = &target, .memory = &memory.memory};
    memory = buffer_memory_over(BASE, &store, sizeof store);
    store = (struct made_up_store){.first = address_of(0), .count = THREADS};
    for (size_t i = 0; i < THREADS; i++)
        set_thread(i, 900 + (pid_t)i, 1 + (uint32_t)i);
    return (struct managed_threads){
        .clr = &clr,
        .store = BASE,
        .other_namespace = true,
        .layout = {.store_count = offsetof(struct made_up_store, count),
                   .os_id = offsetof(struct made_up_thread, os_id),
                   .managed_id = offsetof(struct made_up_thread, managed_id)}};
}

/* Returns how often a thread was asked for its inner id. */
static unsigned list_and_check(struct managed_threads *threads)
{
    questions = 0;
    managed_threads_list(threads);
    assert_int_equal(arrlenu(threads->all), THREADS);
    for (size_t i = 0; i < THREADS; i++)
        assert_int_equal(managed_thread_by_address(threads, address_of(i)), outer_ids[i]);
    return questions;
}

TEST(only_new_threads_are_asked)
{
    AUTO(managed_threads_deinit) struct managed_threads threads = three_threads();
    assert_int_equal(list_and_check(&threads), THREADS);
    assert_int_equal(list_and_check(&threads), 0);
    set_thread(2, 950, 40);
    assert_int_equal(list_and_check(&threads), 1);
}

TEST(ids_may_be_reused_between_two_listings)
{
    AUTO(managed_threads_deinit) struct managed_threads threads = three_threads();
    list_and_check(&threads);
    set_thread(1, 901, 77);
    list_and_check(&threads);
    set_thread(2, 950, 3);
    list_and_check(&threads);
    /* Both ids of one thread go to two others. */
    set_thread(0, 800, 77);
    set_thread(1, 901, 78);
    list_and_check(&threads);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_new_threads_are_asked),
        cmocka_unit_test(ids_may_be_reused_between_two_listings),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
