/* SPDX-License-Identifier: MIT */
#include "sampler/resource.h"

#include "base/text.h"
#include "unit.h"

static int switched_on;

static int switch_on(Resource *resource, void *fail) {
    if (fail)
        return -EIO;
    switched_on++;
    return 0;
}

static void switch_off(Resource *resource) {
    switched_on--;
}

static const ResourceKind pool = {"pool", sizeof(Resource), .pooled = true, .switch_on = switch_on,
                                  .switch_off = switch_off};
static ResourceUser user = {"test"};

TEST(a_failed_switch_on_leaves_nothing_behind) {
    Resources table = {0};
    Lease lease = {0};

    assert_int_equal(lease_take(&lease, &table,
                                &(ResourceRequest){&pool, .name = "r", .argument = &table}, &user),
                     -EIO);
    assert_null(lease.resource);
    assert_int_equal(table.index.n, 0);
    assert_int_equal(switched_on, 0);
}

static void check_leases(const Lease *leases, size_t n, size_t capacity) {
    size_t held = 0, granted = 0;
    const char *mode = NULL;

    FOREACH(lease, leases, n) {
        held += lease->resource != NULL;
        granted += lease->granted;
        if (lease->granted && mode)
            assert_string_equal(lease->mode, mode);
        if (lease->granted)
            mode = lease->mode;
    }
    assert_int_equal(switched_on, held > 0);
    assert_true(granted <= capacity);
    FOREACH(lease, leases, n)
        if (lease->resource && !lease->granted)
            assert_true(granted == capacity || (mode && !streq(mode, lease->mode)));
}

TEST(capacity_and_modes_hold_and_nobody_waits_without_cause) {
    for (size_t capacity = 1; capacity <= 5; capacity++) {
        Resources table = {0};
        Lease leases[6] = {0};

        for (int step = 0; step < 5000; step++) {
            Lease *lease = &leases[random_below(ELEMENTSOF(leases))];
            if (!lease->resource) {
                assert_int_equal(lease_take(lease, &table,
                                            &(ResourceRequest){&pool, .name = "r",
                                                               .mode = random_below(3) ? "a" : "b"},
                                            &user),
                                 0);
                resource_set_capacity(lease->resource, capacity);
            } else if (random_below(4) == 0)
                lease_yield(lease);
            else
                lease_drop(lease);
            check_leases(leases, ELEMENTSOF(leases), capacity);
        }
        FOREACH(lease, leases, ELEMENTSOF(leases))
            lease_drop(lease);
        assert_int_equal(table.index.n, 0);
    }
}

TEST(rotation_gives_each_lease_the_same_share) {
    Resources table = {0};
    Lease leases[6] = {0};
    unsigned turns[6] = {0};

    FOREACH(lease, leases, 6) {
        assert_int_equal(lease_take(lease, &table, &(ResourceRequest){&pool, .name = "r"}, &user),
                         0);
        resource_set_capacity(lease->resource, 4);
    }
    for (int slice = 0; slice < 60; slice++) {
        Resource *resource = leases[0].resource;

        for (size_t i = 0; i < 6; i++)
            turns[i] += leases[i].granted;
        assert_int_equal(resource_overdue(resource, HOUR, now_usec()), 0);
        for (size_t n = resource_overdue(resource, SECOND, now_usec() + SECOND); n > 0; n--)
            lease_yield(TAILQ_FIRST(&resource->users));
    }
    for (size_t i = 0; i < 6; i++) {
        assert_int_equal(turns[i], 40);
        lease_drop(&leases[i]);
    }
}
