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
	// Wake, if set, receives when there may be new events. Without it they wait for the next poll.
	Wake <-chan struct{}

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
	// The outbox is polled ten times in a lease, and leases are renewed at every third poll.
	pollsPerLease, pollsPerRenewal = 10, 3
	// minPause is the shortest time between two claims, so that one claim replaces several tries that finish
	// together.
	minPause = 5 * time.Millisecond
	// stopGrace is how long a stopping sender goes on with what is due.
	stopGrace = 3 * time.Second
	// callTimeout bounds a call to Postgres, whose link may have gone silent.
	callTimeout = 30 * time.Second
	// maxCalls bounds the database calls in flight, and with them the connections in use and the large results in
	// memory.
	maxCalls = 3
)

// Sender sends events.
type Sender struct {
	Config
	tenants, operator *http.Transport
	calls             chan struct{}
	// tryFinished receives when a try has finished.
	tryFinished chan struct{}
	tries       sync.WaitGroup
	throttle    throttle

	mu       sync.Mutex
	inFlight map[*store.ClaimedDelivery]struct{}
}

// New returns a sender, to be run once.
func New(config Config) *Sender {
	config.Timeout, config.Lease = cmp.Or(config.Timeout, defaultTimeout), cmp.Or(config.Lease, defaultLease)
	config.Schedule, config.Log = cmp.Or(config.Schedule, DefaultSchedule), cmp.Or(config.Log, slog.Default())
	return &Sender{
		Config: config, tenants: newTransport(config.Policy), operator: newTransport(OperatorPolicy),
		calls: make(chan struct{}, maxCalls), tryFinished: make(chan struct{}, 1), inFlight: map[*store.ClaimedDelivery]struct{}{},
	}
}

// Run sends until ctx ends, and then for a moment more while anything is due. It outlasts any outage.
func (s *Sender) Run(ctx context.Context) {
	sending, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer s.operator.CloseIdleConnections()
	defer s.tenants.CloseIdleConnections()
	defer s.tries.Wait()
	defer stop()
	s.tries.Go(func() { s.renewLeases(sending) })
	s.tries.Go(func() {
		<-ctx.Done()
		sleep.For(sending, stopGrace)
		stop()
	})

	poll := time.NewTicker(s.Lease / pollsPerLease)
	defer poll.Stop()
	for stopping, failing := ctx.Done(), false; ; {
		began := time.Now()
		err := s.startDue(sending)
		if stopping == nil && len(s.inFlightDeliveries()) == 0 || sending.Err() != nil {
			return
		}
		if err != nil && !failing {
			s.Log.Warn("cannot read the webhook outbox; trying again", "error", err)
		}
		failing = err != nil
		// This pause keeps polling from taking more than half of one connection's time.
		sleep.For(sending, max(minPause, min(time.Since(began), s.Lease/pollsPerLease)))
		select {
		case <-stopping:
			stopping = nil
		case <-poll.C:
		case <-s.Wake:
		case <-s.tryFinished:
		}
	}
}

func (s *Sender) inFlightDeliveries() []*store.ClaimedDelivery {
	s.mu.Lock()
	defer s.mu.Unlock()
	deliveries := make([]*store.ClaimedDelivery, 0, len(s.inFlight))
	for delivery := range s.inFlight {
		deliveries = append(deliveries, delivery)
	}
	return deliveries
}

// startDue starts a try for each event that is due, as far as the limits on concurrency allow.
func (s *Sender) startDue(ctx context.Context) error {
	call, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	due, err := s.Store.DueReceivers(call, maxPerSender)
	if err != nil {
		return err
	}
	var busy []store.Receiver
	for _, delivery := range s.inFlightDeliveries() {
		busy = append(busy, delivery.Receiver)
	}
	wanted := share(due, busy)
	s.throttle.apply(wanted, busy)
	if len(wanted) == 0 {
		return nil
	}
	deliveries, err := s.Store.ClaimDeliveries(call, wanted, s.Lease)
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, delivery := range deliveries {
		s.inFlight[&delivery] = struct{}{}
		s.tries.Go(func() {
			s.try(ctx, delivery)
			s.mu.Lock()
			delete(s.inFlight, &delivery)
			s.mu.Unlock()
			sleep.Wake(s.tryFinished)
		})
	}
	return err
}

func (s *Sender) renewLeases(ctx context.Context) {
	for sleep.For(ctx, s.Lease/pollsPerLease*pollsPerRenewal) {
		fences := map[string]int32{}
		for _, delivery := range s.inFlightDeliveries() {
			fences[delivery.ID] = max(fences[delivery.ID], delivery.Fence)
		}
		if len(fences) > 0 {
			call, cancel := context.WithTimeout(ctx, s.Lease)
			_ = s.Store.RenewDeliveries(call, fences, s.Lease) // At worst an event arrives twice.
			cancel()
		}
	}
}

// call runs work on the database, once fewer than maxCalls others are running.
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
func (s *Sender) try(ctx context.Context, delivery store.ClaimedDelivery) {
	began, log := time.Now(), s.logFor(delivery)
	got := s.sendInSpan(ctx, delivery)
	if got.cause != nil {
		log = log.With("cause", got.cause)
	}
	s.throttle.record(delivery.Receiver, got.status, s.Schedule.First)

	result := store.DeliveryResult{State: jobs.DeliveryPending, Try: jobs.DeliveryTry{
		Try: delivery.Try, Time: began.UTC(), DurationMS: time.Since(began).Milliseconds(), Status: got.status, Error: got.failure,
	}}
	switch {
	case got.failure == "":
		result.State = jobs.DeliveryDelivered
		log.Debug("webhook delivered")
	case got.status == 0 && ctx.Err() != nil:
		// The receiver is not to blame, so another sender goes on at once.
	case got.final || delivery.Age >= s.Schedule.GiveUpAfter:
		result.State = jobs.DeliveryFailed
		log.Warn("webhook given up", "error", got.failure)
	default:
		result.RetryIn = s.Schedule.pause(delivery.Failures, got.retryAfter)
		log.Info("webhook failed", "error", got.failure, "retry_in", result.RetryIn.Round(time.Millisecond))
	}

	recording, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(stopGrace, cancel) })()
	err := s.call(recording, func(ctx context.Context) error {
		if got.status == http.StatusGone {
			if err := s.Store.NoteGone(ctx, delivery); err != nil {
				return err
			}
		}
		return s.Store.RecordDelivery(ctx, delivery, result)
	})
	if err != nil {
		log.Warn("cannot record a webhook's try; it will be sent again", "error", err)
	}
}

// send builds the event's body and posts it, unless its receiver has answered 410.
func (s *Sender) send(ctx context.Context, delivery store.ClaimedDelivery) reply {
	if delivery.Gone {
		return reply{failure: "it was not sent, since the receiver answered 410 to another event", final: true}
	}
	var method string
	var body []byte
	err := s.call(ctx, func(ctx context.Context) (err error) {
		method, body, err = s.render(ctx, delivery)
		return err
	})
	switch {
	case errors.Is(err, store.ErrNotFound):
		return reply{failure: "the result has passed its retention", final: true}
	case err != nil:
		return reply{failure: "kiln could not read the result", cause: err}
	}
	return s.post(ctx, delivery, method, body)
}

func (s *Sender) logFor(delivery store.ClaimedDelivery) *slog.Logger {
	log := s.Log.With("delivery", delivery.ID, "type", delivery.Type, "try", delivery.Try)
	if delivery.JobID != "" {
		log = log.With("job", delivery.JobID)
	}
	if delivery.BatchID != "" {
		log = log.With("batch", delivery.BatchID)
	}
	if target, err := url.Parse(delivery.URL); err == nil {
		log = log.With("host", target.Host)
	}
	return log
}
