package worker

import (
	"context"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"example.com/kiln/internal/outage"
	"example.com/kiln/internal/sleep"
	"example.com/kiln/jobs/queue/notify"
	"example.com/kiln/store"
	"example.com/kiln/store/maintenance"
)

// heartbeat keeps the worker's profile registered in Postgres, and renews the leases of its attempts.
type heartbeat struct {
	worker   string
	lease    time.Duration
	preload  []string
	store    *store.Store
	bus      *notify.Bus
	postgres *outage.Monitor
	contact  *maintenance.Contact
	leases   *leases

	// wake brings the next heartbeat forward.
	wake chan struct{}
	// ready is closed once a registered profile has all of preload ready.
	ready chan struct{}
	// registeredAnew is woken when the registered profile changes, and with it perhaps the worker's route.
	registeredAnew chan struct{}
	// registered is the profile that the dispatcher sees. It is nil until the first heartbeat.
	registered atomic.Pointer[store.Profile]
}

// run sends a heartbeat at every tick and whenever it is woken, until ctx ends.
func (h *heartbeat) run(ctx context.Context, current func() store.Profile) {
	stopListening := h.bus.Listen(notify.Cancelled, func([]string) { h.leases.noteCancel() })
	defer stopListening()
	announceReady := sync.OnceFunc(func() { close(h.ready) })
	for ctx.Err() == nil {
		profile := current()
		err := h.send(ctx, profile)
		h.postgres.Note(ctx, err)
		preloading := slices.ContainsFunc(h.preload, func(image string) bool { return !slices.Contains(profile.Ready, image) })
		if err == nil && !preloading {
			announceReady()
		}
		sleep.UntilWoken(ctx, h.wake, h.lease/ticksPerLease)
	}
}

func (h *heartbeat) send(ctx context.Context, profile store.Profile) error {
	// The timeout leaves time to try another connection within the lease. The end of ctx does not
	// cut the call short, because an abandoned heartbeat could register the worker again after deregister.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), h.lease/3)
	defer cancel()
	sent := h.leases.all()
	renewed, err := h.store.Heartbeat(ctx, h.worker, profile, h.lease, sent)
	if err != nil {
		return err
	}
	h.leases.interruptEnded(sent, renewed)

	// After a gap the dispatcher may have taken the worker for lost, so it must look at the fleet again.
	afterGap := h.contact.Note()
	previous := h.registered.Swap(&profile)
	if afterGap || !reflect.DeepEqual(previous, &profile) {
		sleep.Wake(h.registeredAnew)
		h.bus.Publish(notify.Fleet)
	}
	return nil
}

// route returns the route that the registered profile has with the given reservation, which may be nil.
// It returns "" before the first heartbeat.
func (h *heartbeat) route(reservation *store.Reservation) string {
	registered := h.registered.Load()
	if registered == nil {
		return ""
	}
	profile := *registered
	profile.Reservation = reservation
	return profile.Route()
}

// deregister takes the worker out of the fleet. run must have returned.
func (h *heartbeat) deregister(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	defer h.bus.Publish(notify.Fleet)
	return h.store.Deregister(ctx, h.worker)
}
