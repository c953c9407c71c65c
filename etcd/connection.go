package etcd

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"

	"github.com/kin/kin/config"
)

// specFromEnvironment reads etcdctl's variables.
func specFromEnvironment(endpoints []string) (*clientv3.ConfigSpec, error) {
	var errs []error
	spec := &clientv3.ConfigSpec{
		Endpoints:          endpoints,
		RequestTimeout:     variable(&errs, "ETCDCTL_COMMAND_TIMEOUT", time.ParseDuration, 5*time.Second),
		DialTimeout:        variable(&errs, "ETCDCTL_DIAL_TIMEOUT", time.ParseDuration, 5*time.Second),
		KeepAliveTime:      10 * time.Second, // the least that gRPC allows
		KeepAliveTimeout:   6 * time.Second,
		MaxCallRecvMsgSize: 2 * config.MaxSize,
		Secure: &clientv3.SecureConfig{
			Cacert:             os.Getenv("ETCDCTL_CACERT"),
			Cert:               os.Getenv("ETCDCTL_CERT"),
			Key:                os.Getenv("ETCDCTL_KEY"),
			InsecureTransport:  variable(&errs, "ETCDCTL_INSECURE_TRANSPORT", strconv.ParseBool, true),
			InsecureSkipVerify: variable(&errs, "ETCDCTL_INSECURE_SKIP_TLS_VERIFY", strconv.ParseBool, false),
		},
	}
	user, password := os.Getenv("ETCDCTL_USER"), os.Getenv("ETCDCTL_PASSWORD")
	if password == "" {
		user, password, _ = strings.Cut(user, ":")
	}
	if (user == "") != (password == "") {
		errs = append(errs, errors.New("set ETCDCTL_USER to NAME:PASSWORD, or set both it and ETCDCTL_PASSWORD"))
	}
	spec.Auth = &clientv3.AuthConfig{Username: user, Password: password}
	return spec, errors.Join(errs...)
}

// variable returns the value of an environment variable, or the fallback if it is empty.
func variable[T any](errs *[]error, name string, parse func(string) (T, error), fallback T) T {
	text := os.Getenv(name)
	if text == "" {
		return fallback
	}
	value, err := parse(text)
	if err != nil {
		*errs = append(*errs, fmt.Errorf("%s: %w", name, err))
	}
	return value
}

// A connection is a client that is made when it is needed, and again after any
// failure, which renews its token and reads its TLS files afresh.
// It serves one goroutine at a time.
type connection struct {
	spec   *clientv3.ConfigSpec
	client *clientv3.Client // nil until a request has been made
}

// do runs a request within the timeout.
func (c *connection) do(ctx context.Context, request func(context.Context, *clientv3.Client) error) error {
	err := c.connect(ctx)
	if err == nil {
		timed, cancel := context.WithTimeout(ctx, c.spec.RequestTimeout)
		defer cancel()
		err = request(timed, c.client)
	}
	if err == nil {
		return nil
	}
	if ctx.Err() == nil {
		c.close()
	}
	return fmt.Errorf("etcd at %s: %w", strings.Join(c.spec.Endpoints, ","), err)
}

func (c *connection) connect(ctx context.Context) error {
	if c.client != nil {
		return nil
	}
	settings, err := clientv3.NewClientConfig(c.spec, zap.NewNop())
	if err != nil {
		return err
	}
	// The client keeps its context, so ctx may end it only while it logs in.
	lasting, cancel := context.WithCancel(context.Background())
	stop := context.AfterFunc(ctx, cancel)
	settings.Context, settings.Logger, settings.MaxUnaryRetries = lasting, zap.NewNop(), 20
	redial := backoff.DefaultConfig
	redial.MaxDelay = 2 * retryInterval
	settings.DialOptions = []grpc.DialOption{
		grpc.WithChainUnaryInterceptor(failFast),
		grpc.WithConnectParams(grpc.ConnectParams{Backoff: redial, MinConnectTimeout: c.spec.DialTimeout}),
	}
	c.client, err = clientv3.New(*settings)
	if !stop() {
		c.close()
		return ctx.Err()
	}
	return err
}

// failFast makes a request fail with the cause, such as a bad certificate,
// where the client would wait for a connection and report only a deadline.
func failFast(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
	return invoke(ctx, method, request, reply, conn, append(options, grpc.WaitForReady(false))...)
}

// list gets the keys under a prefix.
func (c *connection) list(ctx context.Context, prefix string, options ...clientv3.OpOption) (list *clientv3.GetResponse, err error) {
	err = c.do(ctx, func(ctx context.Context, client *clientv3.Client) (err error) {
		list, err = client.Get(ctx, prefix, append(options, clientv3.WithPrefix())...)
		return err
	})
	return list, err
}

func (c *connection) close() {
	if c.client != nil {
		c.client.Close()
		c.client = nil
	}
}
