// Package webhook sends the outbox's events to their receivers, signed as Standard
// Webhooks specifies, until each is taken or given up.
//
// Any number of senders may share a database. Each try is made under a lease, so an
// event arrives at least once, whatever is killed and when.
package webhook

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net/http"
	"net/url"
	"sync"
	"time"

	"example.com/kiln/internal/sleep"
	"example.com/kiln/jobs"
	"example.com/kiln/sandbox/egress"
	"example.com/kiln/store"
)

// Config sets up a sender.
type Config struct {
	Store *store.Store
	// Policy bounds where tenants' events may go.
	Policy egress.AddressPolicy
	// Judge0 returns the body of a submission's callback.
	Judge0 func(jobs.Result) ([]byte, error)
	// Bell, if set, rings when there may be new events. Without it they wait for the next look.
	Bell <-chan struct{}

	// Timeout bounds one try. The default is 15 seconds.
	Timeout time.Duration
	// Lease is how long a lost sender's events wait for another. The default is 10 seconds.
	Lease time.Duration
	// Schedule defaults to DefaultSchedule.
	Schedule Schedule
	// Log defaults to slog.Default. Of a URL, only the host is ever logged.
	Log *slog.Logger
}

const (
	defaultTimeout = 15 * time.Second
	defaultLease   = 10 * time.Second
	// The outbox is looked at ten times in a lease, and leases are renewed at every third look.
	looksPerLease, looksPerRenewal = 10, 3
	// minRest lets tries that end together be replaced by one claim.
	minRest = 5 * time.Millisecond
	// stopGrace is how long a stopping sender goes on with what is due.
	stopGrace = 3 * time.Second
	// callTimeout bounds a call to Postgres, whose link may have gone silent.
	callTimeout = 30 * time.Second
	// maxCalls bounds the connections that tries take from the API, and the large results in memory.
	maxCalls = 3
)

// Sender sends events.
type Sender struct {
	Config
	tenants, operator *http.Transport
	calls             chan struct{}
	// ended rings when a try has.
	ended    chan struct{}
	tries    sync.WaitGroup
	throttle throttle

	mu       sync.Mutex
	underWay map[*store.ClaimedDelivery]struct{}
}

// New returns a sender, to be run once.
func New(config Config) *Sender {
	config.Timeout, config.Lease = cmp.Or(config.Timeout, defaultTimeout), cmp.Or(config.Lease, defaultLease)
	config.Schedule, config.Log = cmp.Or(config.Schedule, DefaultSchedule), cmp.Or(config.Log, slog.Default())
	return &Sender{
		Config: config, tenants: newTransport(config.Policy), operator: newTransport(OperatorPolicy),
		calls: make(chan struct{}, maxCalls), ended: make(chan struct{}, 1), underWay: map[*store.ClaimedDelivery]struct{}{},
	}
}

// Run sends until ctx ends, and then for a moment more while anything is due. It outlasts any outage.
func (s *Sender) Run(ctx context.Context) {
	sending, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer s.operator.CloseIdleConnections()
	defer s.tenants.CloseIdleConnections()
	defer s.tries.Wait()
	defer stop()
	s.tries.Go(func() { s.keepLeases(sending) })
	s.tries.Go(func() {
		<-ctx.Done()
		sleep.For(sending, stopGrace)
		stop()
	})

	look := time.NewTicker(s.Lease / looksPerLease)
	defer look.Stop()
	for stopping, failing := ctx.Done(), false; ; {
		began := time.Now()
		err := s.startDue(sending)
		if stopping == nil && len(s.held()) == 0 || sending.Err() != nil {
			return
		}
		if err != nil && !failing {
			s.Log.Warn("cannot read the webhook outbox; trying again", "error", err)
		}
		failing = err != nil
		// However much is due, looking takes at most half of one connection's time.
		sleep.For(sending, max(minRest, min(time.Since(began), s.Lease/looksPerLease)))
		select {
		case <-stopping:
			stopping = nil
		case <-look.C:
		case <-s.Bell:
		case <-s.ended:
		}
	}
}

func (s *Sender) held() []*store.ClaimedDelivery {
	s.mu.Lock()
	defer s.mu.Unlock()
	parcels := make([]*store.ClaimedDelivery, 0, len(s.underWay))
	for parcel := range s.underWay {
		parcels = append(parcels, parcel)
	}
	return parcels
}

// startDue starts a try for each event that is due and has room.
func (s *Sender) startDue(ctx context.Context) error {
	call, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	due, err := s.Store.DueReceivers(call, maxInAll)
	if err != nil {
		return err
	}
	var busy []store.Receiver
	for _, parcel := range s.held() {
		busy = append(busy, parcel.Receiver)
	}
	wanted := share(due, busy)
	s.throttle.apply(wanted, busy)
	if len(wanted) == 0 {
		return nil
	}
	parcels, err := s.Store.ClaimDeliveries(call, wanted, s.Lease)
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, parcel := range parcels {
		s.underWay[&parcel] = struct{}{}
		s.tries.Go(func() {
			s.try(ctx, parcel)
			s.mu.Lock()
			delete(s.underWay, &parcel)
			s.mu.Unlock()
			sleep.Wake(s.ended)
		})
	}
	return err
}

func (s *Sender) keepLeases(ctx context.Context) {
	for sleep.For(ctx, s.Lease/looksPerLease*looksPerRenewal) {
		fences := map[string]int32{}
		for _, parcel := range s.held() {
			fences[parcel.ID] = max(fences[parcel.ID], parcel.Fence)
		}
		if len(fences) > 0 {
			call, cancel := context.WithTimeout(ctx, s.Lease)
			_ = s.Store.RenewDeliveries(call, fences, s.Lease) // At worst an event arrives twice.
			cancel()
		}
	}
}

// call runs work on the database, in its turn.
func (s *Sender) call(ctx context.Context, work func(context.Context) error) error {
	select {
	case s.calls <- struct{}{}:
		defer func() { <-s.calls }()
	case <-ctx.Done():
		return ctx.Err()
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	return work(ctx)
}

// try sends one event once, and records what came of it.
func (s *Sender) try(ctx context.Context, parcel store.ClaimedDelivery) {
	began, log := time.Now(), s.logFor(parcel)
	got := s.send(ctx, parcel)
	if got.cause != nil {
		log = log.With("cause", got.cause)
	}
	s.throttle.note(parcel.Receiver, got.status, s.Schedule.First)

	receipt := store.DeliveryResult{State: jobs.DeliveryPending, Try: jobs.DeliveryTry{
		Try: parcel.Try, Time: began.UTC(), DurationMS: time.Since(began).Milliseconds(), Status: got.status, Error: got.failure,
	}}
	switch {
	case got.failure == "":
		receipt.State = jobs.DeliveryDelivered
		log.Debug("webhook delivered")
	case got.status == 0 && ctx.Err() != nil:
		// The receiver is not to blame, so another sender goes on at once.
	case got.final || parcel.Age >= s.Schedule.GiveUpAfter:
		receipt.State = jobs.DeliveryFailed
		log.Warn("webhook given up", "error", got.failure)
	default:
		receipt.RetryIn = s.Schedule.pause(parcel.Failures, got.retryAfter)
		log.Info("webhook failed", "error", got.failure, "retry_in", receipt.RetryIn.Round(time.Millisecond))
	}

	recording, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(stopGrace, cancel) })()
	err := s.call(recording, func(ctx context.Context) error {
		if got.status == http.StatusGone {
			if err := s.Store.NoteGone(ctx, parcel); err != nil {
				return err
			}
		}
		return s.Store.RecordDelivery(ctx, parcel, receipt)
	})
	if err != nil {
		log.Warn("cannot record a webhook's try; it will be sent again", "error", err)
	}
}

// send reads what an event tells and posts it, unless its receiver wants no more.
func (s *Sender) send(ctx context.Context, parcel store.ClaimedDelivery) reply {
	if parcel.Gone {
		return reply{failure: "it was not sent, since the receiver answered 410 to another event", final: true}
	}
	var method string
	var body []byte
	err := s.call(ctx, func(ctx context.Context) (err error) {
		method, body, err = s.render(ctx, parcel)
		return err
	})
	switch {
	case errors.Is(err, store.ErrNotFound):
		return reply{failure: "the result has passed its retention", final: true}
	case err != nil:
		return reply{failure: "kiln could not read the result", cause: err}
	}
	return s.post(ctx, parcel, method, body)
}

func (s *Sender) logFor(parcel store.ClaimedDelivery) *slog.Logger {
	log := s.Log.With("delivery", parcel.ID, "type", parcel.Type, "try", parcel.Try)
	if parcel.JobID != "" {
		log = log.With("job", parcel.JobID)
	}
	if parcel.BatchID != "" {
		log = log.With("batch", parcel.BatchID)
	}
	if target, err := url.Parse(parcel.URL); err == nil {
		log = log.With("host", target.Host)
	}
	return log
}
