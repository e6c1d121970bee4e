package store

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"slices"
	"strings"
	"syscall"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"example.com/kiln/store/bucket"
)

// transientCodes are the SQLSTATE codes and classes of faults that may pass, so that the same statement could work later.
var transientCodes = []string{
	"08",    // The connection failed. A pooler gives this class for its own troubles too.
	"25006", // The server is a read-only standby, as it is during a failover.
	"25P03", // The transaction was idle for too long.
	"25P04", // The transaction took too long.
	"40001", // The transaction could not be serialized.
	"40003", // It is unknown whether the statement completed.
	"40P01", // There was a deadlock.
	"53",    // The server is out of disk, memory or connections.
	"55P03", // A lock was not available in time.
	"57",    // The statement was cancelled, or the server is stopping or starting.
	"58030", // The server's disk failed to read or write.
}

// transientCauses are the ways in which a call runs out of time, loses its connection or finds this host out of resources.
var transientCauses = []error{
	context.Canceled, context.DeadlineExceeded, os.ErrDeadlineExceeded,
	io.EOF, io.ErrUnexpectedEOF, net.ErrClosed, pgconn.ErrConnClosed,
	bucket.ErrUnavailable,
	syscall.ENOSPC, syscall.ENOMEM, syscall.EMFILE, syscall.ENFILE,
}

// IsPermanent reports whether err is an error that trying again will not cure.
func IsPermanent(err error) bool { return err != nil && !IsTransient(err) }

// IsTransient reports whether err is known to be temporary, so that the same call may work later.
// It takes any error that it does not know for permanent, so that no caller retries one for ever.
func IsTransient(err error) bool {
	// Truncated data gives io.ErrUnexpectedEOF just as a broken connection does, so faults of the data are ruled out first.
	_, unscannable := errors.AsType[pgx.ScanArgError](err)
	if unscannable || errors.Is(err, errUnstorable) || errors.Is(err, errUnreadable) {
		return false
	}
	// A failure to connect is never the fault of the statement.
	if _, ok := errors.AsType[*pgconn.ConnectError](err); ok {
		return true
	}
	if failure, ok := errors.AsType[*pgconn.PgError](err); ok {
		// A migration has outdated a prepared statement, which pgx prepares anew for the next call.
		outdated := failure.Routine == "RevalidateCachedQuery"
		return outdated || slices.ContainsFunc(transientCodes, func(code string) bool { return strings.HasPrefix(failure.Code, code) })
	}
	if _, ok := errors.AsType[*net.OpError](err); ok {
		return true
	}
	return pgconn.SafeToRetry(err) || slices.ContainsFunc(transientCauses, func(cause error) bool { return errors.Is(err, cause) })
}
