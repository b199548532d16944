/* SPDX-License-Identifier: MIT */
/* What is made of the API server's JSON. tests/kubernetes has the server itself. */
#include "support.h"

#include "base/text.h"
#include "track/kubernetes/digest.h"
#include "track/kubernetes/splitter.h"
#include "track/tags.h"

#include <string.h>

static void a_controller_is_what_outlives_the_pod(void **state)
{
    static const struct {
        const char *pod, *kind, *owner, *label, *value, *expected;
    } cases[] = {
        {"api-7d9f8-x", "ReplicaSet", "api-7d9f8", "pod-template-hash", "7d9f8", "ns_api"},
        {"api-v2-x", "ReplicaSet", "api-v2", "app", "api", "ns_api-v2"},
        {"api-v2-x", "ReplicaSet", "api-v2", "pod-template-hash", "7d9f8", "ns_api-v2"},
        {"a-5c-x", "ReplicaSet", "a-5c", "rollouts-pod-template-hash", "5c", "ns_a"},
        {"db-0", "StatefulSet", "db", "app", "db", "ns_db"},
        {"agent-29971234-x", "DaemonSet", "agent-29971234", "app", "a", "ns_agent-29971234"},
        {"night-29971234-x", "Job", "night-29971234", "app", "a", "ns_night"},
        {"load-20261227-x", "Job", "load-20261227", "app", "a", "ns_load-20261227"},
        {"step-2-x", "Job", "step-2", "app", "a", "ns_step-2"},
        {"etl-1798700400-x", "Workflow", "etl-1798700400", "app", "a", "ns_etl"},
        {"etl-7-x", "Workflow", "etl-7", "app", "a", "ns_etl-7"},
        {"web-17-x", "ReplicationController", "web-17", "deploymentconfig", "web", "ns_web"},
        {"redis-7-x", "ReplicationController", "redis-7", "app", "a", "ns_redis-7"},
        {"etcd-node1", "Node", "node1", "app", "a", NULL},
        {"api-7d9f8-x", NULL, NULL, "pod-template-hash", "7d9f8", "ns_api"},
        {"db-0", NULL, NULL, "controller-revision-hash", "db-5c", "ns_db"},
        {"night-29971234-0-x", NULL, NULL, "job-name", "night-29971234", "ns_night"},
        {"bare-pod", NULL, NULL, "app", "a", NULL},
    };

    for (size_t i = 0; i < PJ_LENGTH(cases); i++) {
        json_t *owner = json_pack("{ss ss}", "kind", cases[i].kind, "name", cases[i].owner);
        json_t *labels = json_pack("{ss}", cases[i].label, cases[i].value);
        char found[PJ_CONTROLLER_SIZE] = "";

        assert_int_equal(pj_controller_of("ns", cases[i].pod, owner, labels, found),
                         cases[i].expected != NULL);
        assert_string_equal(found, cases[i].expected ?: "");
        json_decref(owner);
        json_decref(labels);
    }
}

static int collect(void *found, const json_t *object)
{
    return json_array_append(found, (json_t *)object);
}

static int split(const char *text, size_t depth, size_t step, json_t *found)
{
    struct pj_splitter splitter = {.wanted_depth = depth, .found = collect, .context = found};
    size_t length = strlen(text);
    int err = 0;

    for (size_t at = 0; err == 0 && at < length; at += step)
        err = pj_splitter_feed(&splitter, text + at, at + step < length ? step : length - at);
    pj_splitter_clear(&splitter);
    return err;
}

static void objects_are_found_however_the_bytes_arrive(void **state)
{
    static const char list[] = "{\"kind\":\"}{\",\"metadata\":{\"v\":\"\\\\\"},\n\"items\":[{\"a\":"
                               "{\"b\":\"\\\"}\"}}, {}]}\n";
    json_t *expected = json_pack("[{ss} {s{ss}} {}]", "v", "\\", "a", "b", "\"}");

    for (size_t step = 1; step < sizeof list; step++) {
        json_t *found = json_array();

        assert_int_equal(split(list, 1, step, found), 0);
        assert_true(json_equal(found, expected));
        json_decref(found);
    }
    json_decref(expected);
}

static void rubbish_is_refused_and_a_huge_or_odd_object_is_skipped(void **state)
{
    static const char *const rubbish[] = {"<html>", "}", "[{}]", "{} x"};
    json_t *found = json_array();
    char *text = NULL;

    for (size_t i = 0; i < PJ_LENGTH(rubbish); i++)
        assert_int_equal(split(rubbish[i], 0, 3, found), -EBADMSG);

    json_array_clear(found);
    pj_format_new(&text, "{\"a\":%*s1}\n{\"\\u0000\":1}\n{\"b\":1}\n", 5 << 20, "");
    assert_int_equal(split(text, 0, 16384, found), 0);
    assert_true(json_array_size(found) == 1 && json_object_get(json_array_get(found, 0), "b"));
    free(text);
    json_decref(found);
}

static void a_long_string_is_made_empty_wherever_its_escapes_fall(void **state)
{
    for (int length = 1990; length < 2010; length++) {
        json_t *found = json_array();
        char *text = NULL;

        pj_format_new(&text, "{\"a\":\"%*s\\\"\\u003c}\\\\%*s\",\"b\":\"kept\"}", length, "", 5000,
                      "");
        assert_int_equal(split(text, 0, 7, found), 0);
        assert_true(json_is_string(json_object_get(json_array_get(found, 0), "a")));
        assert_string_equal(pj_json_member(json_array_get(found, 0), "a"), "");
        assert_string_equal(pj_json_member(json_array_get(found, 0), "b"), "kept");
        free(text);
        json_decref(found);
    }
}

static void a_digest_has_only_the_labels_that_are_named(void **state)
{
    char *keys[] = {(char[]){"label:team"}, (char[]){"namespace_label:token"}};
    json_t *digest,
        *pod = json_pack(
            "{s{ss ss ss s{ss ss} s{ss}} s{s[{ss s[{ss}] s{s{ss}}}]} s{s[{ss ss}]}}", "metadata",
            "uid", "1-2", "namespace", "shop", "name", "api", "labels", "team", "web", "token",
            "hunter2", "annotations", "kubernetes.io/config.mirror", "3-4", "spec", "containers",
            "name", "app", "env", "value", "hunter2", "resources", "requests", "cpu", "1500m",
            "status", "containerStatuses", "name", "app", "containerID", "containerd://abc");
    struct pj_labels labels = {.kind = PJ_KIND_KUBERNETES, .of[PJ_LABEL_NAME] = strdup("app")};
    struct pj_strings tags = {keys, 2, 2};

    assert_int_equal(pj_api_pods.digest(pod, &tags, &digest), 0);

    char *text = json_dumps(digest, 0);
    assert_null(strstr(text, "hunter2"));
    assert_string_equal(pj_json_label(digest, "key"), "1-2");
    assert_string_equal(pj_digest_container(digest, "abc"), "app");
    assert_int_equal(pj_digest_label_pod(digest, &tags, &labels), 0);
    assert_int_equal(labels.tags_size, sizeof "label:team=web");
    assert_string_equal(labels.tags, "label:team=web");
    assert_int_equal(pj_digest_millicpus(digest, &labels), 1500);

    free(text);
    pj_labels_clear(&labels);
    json_decref(digest);
    json_decref(pod);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_controller_is_what_outlives_the_pod),
        cmocka_unit_test(objects_are_found_however_the_bytes_arrive),
        cmocka_unit_test(rubbish_is_refused_and_a_huge_or_odd_object_is_skipped),
        cmocka_unit_test(a_long_string_is_made_empty_wherever_its_escapes_fall),
        cmocka_unit_test(a_digest_has_only_the_labels_that_are_named),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
