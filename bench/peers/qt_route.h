// The part of qt.cpp that has defaults, ranges, links, trees and shared objects.
#include <QChildEvent>
#include <QCoreApplication>
#include <QMutex>
#include <QReadWriteLock>
#include <QStringTokenizer>

class Route : public QObject {
    Q_OBJECT
    Q_PROPERTY(int timeout MEMBER timeout WRITE setTimeout NOTIFY timeoutChanged)
    Q_PROPERTY(int retries MEMBER retries)
    Q_PROPERTY(QString prefix MEMBER prefix)
    Q_PROPERTY(QSharedPointer<Level1> backend MEMBER backend)
    Q_PROPERTY(QSharedPointer<Level1> fallback MEMBER fallback)
public:
    bool setTimeout(int v);

    int timeout = DEFAULT_TIMEOUT, retries = 3;
    QString prefix = QStringLiteral("/");
    QSharedPointer<Level1> backend, fallback;
Q_SIGNALS:
    void timeoutChanged(int);
};

OPAQUE bool Route::setTimeout(int v)
{
    if (v < MIN_TIMEOUT || v > MAX_TIMEOUT)
        return false;
    if (timeout != v) {
        timeout = v;
        Q_EMIT timeoutChanged(v);
    }
    return true;
}

struct Holder : QObject {
    void childEvent(QChildEvent *e) override { attached += e->added(); }
    long attached = 0;
};

static Route *volatile route;
static QList<QSharedPointer<Level1>> *volatile stages;
static QMutex linkMutex;
static QReadWriteLock linkLock;
static QObject *roots[2], *deepest[2];
static Holder *volatile holder;
static QString deepPath;

template <typename T> static inline T copyUnderMutex(const T &value)
{
    QMutexLocker locked(&linkMutex);
    return value;
}

static inline int stepEach(const QList<QSharedPointer<Level1>> &list)
{
    int sum = 0;
    for (const auto &stage : list)
        sum += stage->step(0);
    return sum;
}

// A temporary lives to the end of the whole expression, and so holds over the call.
SUM_OP(op_link_copy, copyUnderMutex(route->backend)->step(0), n)
SUM_OP(op_link_locked, (QReadLocker(&linkLock), route->backend->step(0)), n)
SUM_OP(op_list_copy, stepEach(copyUnderMutex(*stages)), n * N_STAGES)
SUM_OP(op_list_locked, (QReadLocker(&linkLock), stepEach(*stages)), n * N_STAGES)

static void op_set_ranged(long n)
{
    REPEAT(n) CHECK(route->setTimeout(timeout_for(i)));
    CHECK(route->timeout == timeout_for(n - 1) && !route->setTimeout(0));
}

static void op_set_ranged_by_name(long n)
{
    REPEAT(n) route->setProperty("timeout", timeout_for(i));
    CHECK(route->timeout == timeout_for(n - 1));
}

static void op_new_configured(long n)
{
    REPEAT(n) {
        Route *r = new Route;
        KEEP(r);
        CHECK(r->retries == 3);
        delete r;
    }
}

static void op_resolve_path(long n)
{
    int tree = next_tree();
    REPEAT(n) {
        QObject *o = roots[tree];
        for (QStringView name : QStringTokenizer(deepPath, u'/', Qt::SkipEmptyParts))
            o = o->findChild<QObject *>(QString::fromRawData(name.data(), name.size()), Qt::FindDirectChildrenOnly);
        CHECK(o == deepest[tree]);
    }
}

static void op_add_remove(long n)
{
    holder->attached = 0;
    REPEAT(n) {
        Other *child = new Other;
        child->setObjectName(QStringLiteral("child"));
        child->setParent(holder);
        delete child;
    }
    CHECK(holder->attached == n);
}

static void makeRoute(Leaf *(*make)())
{
    static int argc;
    new QCoreApplication(argc, nullptr); // without one, no child event is sent
    route = new Route;
    route->backend.reset(make());
    stages = new QList<QSharedPointer<Level1>>;
    REPEAT(N_STAGES) stages->append(QSharedPointer<Level1>(make()));
    holder = new Holder;
    deepPath = QStringLiteral("/node4/node4/node4");
    for (int tree = 0; tree < 2; tree++) {
        QObject *o = roots[tree] = new QObject;
        for (int level = 0; level < 3; level++) {
            REPEAT(N_SIBLINGS) (new QObject(o))->setObjectName(QStringLiteral("node%1").arg(i));
            o = o->children().at(4);
        }
        deepest[tree] = o;
    }
}
