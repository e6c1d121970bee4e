package firecracker

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
)

// api speaks the part of Firecracker's REST API that kiln needs. Paths in its
// requests are those inside the jail.
type api struct{ client *http.Client }

func newAPI(dial func(context.Context) (net.Conn, error)) api {
	return api{client: &http.Client{Transport: &http.Transport{
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) { return dial(ctx) },
	}}}
}

func (a api) close() { a.client.CloseIdleConnections() }

type object = map[string]any

// boot starts a machine with read-only drives, a writable one if its spec has a disk, a vsock device
// and no network card. Only a template, whose written pages are tracked, can be saved.
func (a api) boot(ctx context.Context, l launch, commandLine string) error {
	size := sizeFor(l.spec)
	const guestCID = 3 // The lowest that is not reserved. It is private to the VM.
	type put struct {
		path string
		body object
	}
	requests := []put{
		{"/machine-config", object{"vcpu_count": size.vcpus, "mem_size_mib": size.memoryMiB, "track_dirty_pages": l.template}},
		{"/boot-source", object{"kernel_image_path": kernelFile, "initrd_path": initramfsFile, "boot_args": commandLine}},
		{"/drives/root", object{"drive_id": "root", "path_on_host": driveFile, "is_root_device": false, "is_read_only": true}},
		{"/vsock", object{"guest_cid": guestCID, "uds_path": vsockFile}},
	}
	for i := range l.spec.AllLayers() {
		id := layerFile(i)
		requests = append(requests, put{"/drives/" + id, object{"drive_id": id, "path_on_host": id, "is_root_device": false, "is_read_only": true}})
	}
	if l.spec.Disk {
		requests = append(requests, put{"/drives/disk", object{"drive_id": "disk", "path_on_host": diskFile, "is_root_device": false, "is_read_only": false}})
	}
	for _, request := range append(requests, put{"/actions", object{"action_type": "InstanceStart"}}) {
		if err := a.call(ctx, http.MethodPut, request.path, request.body); err != nil {
			return err
		}
	}
	return nil
}

// save pauses the machine for good and writes its snapshot. The first Diff after
// a boot is complete, and sparse, where Full would write gigabytes of zeros.
func (a api) save(ctx context.Context) error {
	if err := a.call(ctx, http.MethodPatch, "/vm", object{"state": "Paused"}); err != nil {
		return err
	}
	return a.call(ctx, http.MethodPut, "/snapshot/create", object{
		"snapshot_type": "Diff", "snapshot_path": stateFile, "mem_file_path": memoryFile,
	})
}

// restore runs a snapshot, whose memory file is mapped copy-on-write.
func (a api) restore(ctx context.Context) error {
	return a.call(ctx, http.MethodPut, "/snapshot/load", object{
		"snapshot_path": stateFile,
		"mem_backend":   object{"backend_type": "File", "backend_path": memoryFile},
		"resume_vm":     true,
	})
}

func (a api) call(ctx context.Context, method, path string, body object) error {
	payload, err := json.Marshal(body)
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, method, "http://firecracker"+path, bytes.NewReader(payload))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := a.client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusNoContent {
		return nil
	}

	const maxFaultBytes = 4 << 10
	var fault struct {
		Message string `json:"fault_message"`
	}
	_ = json.NewDecoder(io.LimitReader(response.Body, maxFaultBytes)).Decode(&fault) // The status says enough without it.
	return fmt.Errorf("%s %s: status %d: %q", method, path, response.StatusCode, fault.Message)
}
