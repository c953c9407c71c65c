/* The part of objc.m that has defaults, ranges, links, trees and shared objects. */

@interface Route : NSObject {
@public
    int timeout, retries;
    NSString *prefix;
    Level1 *backend, *fallback;
    NSArray *stages;
}
@property(nonatomic) int timeout, retries;
@property(nonatomic, copy) NSString *prefix;
@property(retain) Level1 *backend, *fallback;
@property(retain) NSArray *stages;
@end
@implementation Route
@synthesize timeout, retries, prefix, backend, fallback, stages;
- (id)init
{
    if ((self = [super init])) {
        timeout = DEFAULT_TIMEOUT;
        retries = 3;
        prefix = @"/";
    }
    return self;
}
- (void)setTimeout:(int)v
{
    if (v < MIN_TIMEOUT || v > MAX_TIMEOUT)
        [NSException raise:NSRangeException format:@"timeout %d", v];
    timeout = v;
}
- (void)dealloc
{
    [prefix release];
    [backend release];
    [fallback release];
    [stages release];
    [super dealloc];
}
@end

static Route *volatile route;
static Class routeClass;
static pthread_rwlock_t linkLock = PTHREAD_RWLOCK_INITIALIZER;
static NSDictionary *roots[2], *deepest[2];

/* Foundation must be told of a thread that it did not start. */
#define ON_ANY_THREAD(...) \
    BOOL foreign = GSRegisterCurrentThread(); \
    __VA_ARGS__; \
    if (foreign) \
        GSUnregisterCurrentThread();

static void op_link_atomic(long n)
{
    long sum = 0;
    ON_ANY_THREAD(REPEAT_POOLED(n, sum += [[route backend] step:0]))
    CHECK(sum == n);
}

static void op_link_locked(long n)
{
    long sum = 0;
    REPEAT(n) {
        pthread_rwlock_rdlock(&linkLock);
        sum += [route->backend step:0];
        pthread_rwlock_unlock(&linkLock);
    }
    CHECK(sum == n);
}

static inline int stepEach(NSArray *list)
{
    int sum = 0;
    for (Level1 *stage in list)
        sum += [stage step:0];
    return sum;
}

static void op_list_atomic(long n)
{
    long sum = 0;
    ON_ANY_THREAD(REPEAT_POOLED(n, sum += stepEach([route stages])))
    CHECK(sum == n * N_STAGES);
}

static void op_list_locked(long n)
{
    long sum = 0;
    REPEAT(n) {
        pthread_rwlock_rdlock(&linkLock);
        sum += stepEach(route->stages);
        pthread_rwlock_unlock(&linkLock);
    }
    CHECK(sum == n * N_STAGES);
}

static void op_set_ranged(long n)
{
    REPEAT(n) [route setTimeout:timeout_for(i)];
    CHECK(route->timeout == timeout_for(n - 1));
}

static void op_set_ranged_by_name(long n)
{
    REPEAT_POOLED(n, [route setValue:[numberClass numberWithInt:timeout_for(i)] forKey:@"timeout"])
    CHECK(route->timeout == timeout_for(n - 1));
}

static void op_new_configured(long n)
{
    REPEAT(n) {
        Route *r = [[routeClass alloc] init];
        CHECK(r->retries == 3);
        [r release];
    }
}

static void op_resolve_path(long n)
{
    int tree = next_tree();
    ON_ANY_THREAD(REPEAT_POOLED(n, CHECK([roots[tree] valueForKeyPath:@"node4.node4.node4"] == deepest[tree])))
}

static void makeRoute(Leaf *(*make)(void))
{
    NSMutableArray *list = [NSMutableArray array];
    REPEAT(N_STAGES) [list addObject:make()];
    routeClass = [Route class];
    route = [Route new];
    [route setBackend:make()];
    [route setStages:[list copy]];
    for (int tree = 0; tree < 2; tree++) {
        id o = roots[tree] = [NSMutableDictionary new];
        for (int level = 0; level < 3; level++) {
            REPEAT(N_SIBLINGS) [o setObject:[NSMutableDictionary new] forKey:[NSString stringWithFormat:@"node%ld", i]];
            o = [o objectForKey:@"node4"];
        }
        deepest[tree] = o;
    }
}
