/* The part of gobject.c that has defaults, ranges, links and shared objects. */

typedef struct {
    GObject parent;
    int timeout, retries;
    char *prefix;
    GObject *backend, *fallback;
} Route;

enum { R_TIMEOUT = 1, R_RETRIES, R_PREFIX, R_BACKEND, R_FALLBACK, N_ROUTE_PROPS };

static GType route_type;
static GObjectClass *route_parent;
static GParamSpec *route_props[N_ROUTE_PROPS];
static char default_prefix[] = "/";

static OPAQUE gboolean route_set_timeout(Route *self, int v)
{
    if (v < MIN_TIMEOUT || v > MAX_TIMEOUT)
        return FALSE;
    if (self->timeout != v) {
        self->timeout = v;
        g_object_notify_by_pspec(&self->parent, route_props[R_TIMEOUT]);
    }
    return TRUE;
}

static void route_free_prefix(Route *self)
{
    if (self->prefix != default_prefix)
        g_free(self->prefix);
}

static void route_set_property(GObject *o, guint id, const GValue *v, GParamSpec *spec)
{
    Route *self = (Route *)o;
    switch (id) {
    case R_TIMEOUT: route_set_timeout(self, g_value_get_int(v)); break;
    case R_RETRIES: self->retries = g_value_get_int(v); break;
    case R_PREFIX: route_free_prefix(self); self->prefix = g_value_dup_string(v); break;
    case R_BACKEND: g_set_object(&self->backend, g_value_get_object(v)); break;
    case R_FALLBACK: g_set_object(&self->fallback, g_value_get_object(v)); break;
    }
}

static void route_get_property(GObject *o, guint id, GValue *v, GParamSpec *spec)
{
    Route *self = (Route *)o;
    switch (id) {
    case R_TIMEOUT: g_value_set_int(v, self->timeout); break;
    case R_RETRIES: g_value_set_int(v, self->retries); break;
    case R_PREFIX: g_value_set_string(v, self->prefix); break;
    case R_BACKEND: g_value_set_object(v, self->backend); break;
    case R_FALLBACK: g_value_set_object(v, self->fallback); break;
    }
}

/* Defaults are stored here, which is much faster than G_PARAM_CONSTRUCT. */
static void route_init(GTypeInstance *instance, gpointer klass)
{
    Route *self = (Route *)instance;
    self->timeout = DEFAULT_TIMEOUT;
    self->retries = 3;
    self->prefix = default_prefix;
}

static void route_finalize(GObject *o)
{
    Route *self = (Route *)o;
    route_free_prefix(self);
    g_clear_object(&self->backend);
    g_clear_object(&self->fallback);
    route_parent->finalize(o);
}

static void route_class_init(gpointer klass, gpointer data)
{
    const GParamFlags rw = G_PARAM_READWRITE | G_PARAM_STATIC_STRINGS;
    GObjectClass *c = klass;
    route_parent = g_type_class_peek_parent(c);
    c->set_property = route_set_property;
    c->get_property = route_get_property;
    c->finalize = route_finalize;
    route_props[R_TIMEOUT] = g_param_spec_int("timeout", NULL, NULL, MIN_TIMEOUT, MAX_TIMEOUT, DEFAULT_TIMEOUT,
                                              rw | G_PARAM_EXPLICIT_NOTIFY);
    route_props[R_RETRIES] = g_param_spec_int("retries", NULL, NULL, 0, 10, 3, rw);
    route_props[R_PREFIX] = g_param_spec_string("prefix", NULL, NULL, default_prefix, rw);
    route_props[R_BACKEND] = g_param_spec_object("backend", NULL, NULL, leaf_type, rw);
    route_props[R_FALLBACK] = g_param_spec_object("fallback", NULL, NULL, leaf_type, rw);
    g_object_class_install_properties(c, N_ROUTE_PROPS, route_props);
}

static Route *volatile route;
static GPtrArray *volatile stages; /* replaced whole, never edited */
static GMutex link_mutex;
static GRWLock link_lock;

static void op_link_ref(long n)
{
    long sum = 0;
    REPEAT(n) {
        g_mutex_lock(&link_mutex);
        GObject *o = g_object_ref(route->backend);
        g_mutex_unlock(&link_mutex);
        sum += CLASS_OF(o)->step(o, 0);
        g_object_unref(o);
    }
    CHECK(sum == n);
}

static void op_link_locked(long n)
{
    long sum = 0;
    REPEAT(n) {
        g_rw_lock_reader_lock(&link_lock);
        GObject *o = route->backend;
        sum += CLASS_OF(o)->step(o, 0);
        g_rw_lock_reader_unlock(&link_lock);
    }
    CHECK(sum == n);
}

static inline int step_each(GPtrArray *list)
{
    int sum = 0;
    for (guint k = 0; k < list->len; k++)
        sum += CLASS_OF(list->pdata[k])->step(list->pdata[k], 0);
    return sum;
}

static void op_list_ref(long n)
{
    long sum = 0;
    REPEAT(n) {
        g_mutex_lock(&link_mutex);
        GPtrArray *list = g_ptr_array_ref(stages);
        g_mutex_unlock(&link_mutex);
        sum += step_each(list);
        g_ptr_array_unref(list);
    }
    CHECK(sum == n * N_STAGES);
}

static void op_list_locked(long n)
{
    long sum = 0;
    REPEAT(n) {
        g_rw_lock_reader_lock(&link_lock);
        sum += step_each(stages);
        g_rw_lock_reader_unlock(&link_lock);
    }
    CHECK(sum == n * N_STAGES);
}

static void op_set_ranged(long n)
{
    REPEAT(n) CHECK(route_set_timeout(route, timeout_for(i)));
    CHECK(route->timeout == timeout_for(n - 1) && !route_set_timeout(route, 0));
}

static void op_set_ranged_by_name(long n)
{
    GValue v = G_VALUE_INIT;
    g_value_init(&v, G_TYPE_INT);
    REPEAT(n) {
        g_value_set_int(&v, timeout_for(i));
        g_object_set_property(&route->parent, "timeout", &v);
    }
    CHECK(route->timeout == timeout_for(n - 1));
}

static void op_new_configured(long n)
{
    REPEAT(n) {
        Route *r = g_object_new(route_type, NULL);
        CHECK(r->retries == 3);
        g_object_unref(r);
    }
}

static void make_route(GObject *(*make)(GType))
{
    route_type = g_type_register_static_simple(G_TYPE_OBJECT, "Route", sizeof(GObjectClass), route_class_init,
                                               sizeof(Route), route_init, 0);
    route = g_object_new(route_type, "backend", make(leaf_type), NULL);
    stages = g_ptr_array_new_with_free_func(g_object_unref);
    REPEAT(N_STAGES) g_ptr_array_add(stages, make(leaf_type));
}
