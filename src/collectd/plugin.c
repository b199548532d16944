/* SPDX-License-Identifier: MIT */
/* The plugin's entry point, and the callbacks that collectd calls. */
#include "base/cleanup.h"
#include "base/shortage.h"
#include "base/sql.h"
#include "base/text.h"
#include "collectd/daemon.h"
#include "collectd/runner.h"

#define DEFAULT_STATE_FILE "perfjoule.state" /* collectd's working directory is its BaseDir */
#define MAX_CALLS_BETWEEN_TRIES 32

/* collectd gives its callbacks for config, init and shutdown no context. */
static struct pj_options options;
static struct pj_runner *running;
static bool waiting; /* for a shortage to pass */
static pid_t starter;

static void log_line(void *unused, enum pj_level level, const char *line)
{
    static const int severities[] = {[PJ_ERROR] = LOG_ERR,
                                     [PJ_WARNING] = LOG_WARNING,
                                     [PJ_INFO] = LOG_INFO,
                                     [PJ_DEBUG] = LOG_DEBUG};

    plugin_log(severities[level], PJ_PREFIX "%s", line);
}

static const struct pj_log daemon_logger = {.sink = log_line};

/* `collectd -T` is often run on the live config, beside the daemon. */
static bool is_test_run(void)
{
    const char *read_threads = global_option_get("ReadThreads");

    return read_threads && strcmp(read_threads, "-1") == 0;
}

static int start(struct pj_error *error)
{
    starter = getpid();
    options.host_name = hostname_g;
    options.interval_s = CDTIME_T_TO_DOUBLE(plugin_get_interval());
    options.is_daemon = !is_test_run();
    if (!options.is_daemon)
        free(PJ_TAKE(options.record));
    if (pj_options_keep_ledger(&options) && pj_sql_check_build(error) < 0) {
        pj_log(&daemon_logger, PJ_ERROR, "no ledger is kept: %.800s", error->text);
        free(PJ_TAKE(options.ledger));
    }
    if (!options.state_file)
        options.state_file = strdup(DEFAULT_STATE_FILE);
    if (!options.state_file)
        return PJ_NO_MEMORY(error);
    return pj_runner_start(&options, &daemon_logger, &running, error);
}

/* A shortage may pass, so the start is then tried again. */
static void try_to_start(bool quietly)
{
    struct pj_error error;

    int err = start(&error);
    waiting = err < 0 && (pj_is_shortage(err) || err == -EAGAIN);
    if (err < 0 && !(waiting && quietly))
        pj_log(&daemon_logger, PJ_ERROR, "%s%s", error.text,
               waiting ? ". It will be tried again" : "");
}

/* Fails only in a test run: the daemon would answer by doubling the interval, up to a day. */
static int on_read(user_data_t *unused)
{
    static uint64_t n_calls;

    /* Retry at calls 1, 2, 4 and so on; and without logging, at least every 32 calls. */
    bool doubled = __builtin_popcountll(++n_calls) == 1;
    if (waiting && (doubled || n_calls % MAX_CALLS_BETWEEN_TRIES == 0))
        try_to_start(!doubled);

    if (running)
        pj_runner_sweep(running);
    return options.is_daemon || (running && pj_runner_is_counting(running)) ? 0 : -1;
}

/* collectd frees a read callback's data after its last read, and before its write threads stop.
 * What a shutdown callback dispatches is lost. */
static void after_last_read(void *unused)
{
    if (running && options.is_daemon)
        pj_runner_finish(running);
}

/* It runs after the fork into the background, so this is where everything is opened. */
static int init(void)
{
    if (running || waiting)
        return 0;

    try_to_start(false);
    if (!running && !waiting)
        return -1;
    return plugin_register_complex_read(
        NULL, PJ_PLUGIN, on_read, 0,
        &(user_data_t){.data = &running, .free_func = after_last_read});
}

/* It runs even after a failed init, and only once collectd has stopped calling on_read(). */
static int stop(void)
{
    if (running)
        pj_runner_stop(PJ_TAKE(running));
    pj_options_clear(&options);
    return 0;
}

/* Another plugin may call exit(), and no shutdown callback runs then. So may a child of the exec
 * plugin's, which must leave the daemon's counters alone. */
__attribute__((destructor)) static void on_sudden_exit(void)
{
    if (running && getpid() == starter)
        pj_runner_abandon(running);
}

/* The options take text, so that 5 and "5", or true and "true", are the same. */
static int values_as_text(const oconfig_item_t *item, struct pj_strings *values,
                          struct pj_error *error)
{
    for (const oconfig_value_t *value = item->values; value < item->values + item->values_num;
         value++) {
        char number[32];
        const char *text = number;

        if (value->type == OCONFIG_TYPE_STRING)
            text = value->value.string;
        else if (value->type == OCONFIG_TYPE_BOOLEAN)
            text = value->value.boolean ? "true" : "false";
        else
            pj_format(number, sizeof number, "%.15g", value->value.number);

        if (pj_strings_add(values, text) < 0)
            return PJ_NO_MEMORY(error);
    }
    return 0;
}

static int read_process(const oconfig_item_t *block, const struct pj_strings *names,
                        struct pj_error *error)
{
    PJ_AUTO_STRINGS struct pj_strings pid_files = {0};

    if (names->count != 1)
        return PJ_FAIL(error, -EINVAL, "Process takes one name, as in <Process \"nginx\">");

    for (const oconfig_item_t *item = block->children; item < block->children + block->children_num;
         item++) {
        if (strcasecmp(item->key, "PidFile") != 0)
            return PJ_FAIL(error, -EINVAL,
                           "unknown option %s in <Process \"%s\">: the only one is PidFile",
                           item->key, names->items[0]);
        if (values_as_text(item, &pid_files, error) < 0)
            return -ENOMEM;
    }
    if (pid_files.count != 1)
        return PJ_FAIL(error, -EINVAL, "<Process \"%s\"> takes exactly one PidFile \"path\"",
                       names->items[0]);

    return pj_options_add_process(&options, pj_trim(names->items[0]), pj_trim(pid_files.items[0]),
                                  error);
}

static int read_item(const oconfig_item_t *item, struct pj_error *error)
{
    PJ_AUTO_STRINGS struct pj_strings values = {0};

    if (values_as_text(item, &values, error) < 0)
        return -ENOMEM;
    if (strcasecmp(item->key, "Process") == 0)
        return read_process(item, &values, error);
    if (item->children_num > 0)
        return PJ_FAIL(error, -EINVAL,
                       "<%s> is not a block that this plugin knows: the only one is <Process>",
                       item->key);
    if (strcasecmp(item->key, "Interval") == 0)
        return PJ_FAIL(error, -EINVAL,
                       "Interval belongs in <LoadPlugin " PJ_PLUGIN ">, not in <Plugin " PJ_PLUGIN
                       ">");

    return pj_options_set(&options, item->key, &values, error);
}

/* Adds a <Plugin perfjoule> block to what earlier ones set, and logs every error in it. */
static int configure(oconfig_item_t *block)
{
    int result = 0;

    for (int i = 0; i < block->children_num; i++) {
        struct pj_error error;

        if (read_item(&block->children[i], &error) < 0) {
            pj_log(&daemon_logger, PJ_ERROR, "%s", error.text);
            result = -1;
        }
    }
    return result;
}

__attribute__((visibility("default"))) void module_register(void);

void module_register(void)
{
    pj_options_init(&options);
    plugin_register_complex_config(PJ_PLUGIN, configure);
    plugin_register_init(PJ_PLUGIN, init);
    plugin_register_shutdown(PJ_PLUGIN, stop);
}
