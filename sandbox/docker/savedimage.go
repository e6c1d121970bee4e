package docker

import (
	"archive/tar"
	"bufio"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	goruntime "runtime"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/tarball"

	"example.com/kiln/sandbox"
	"example.com/kiln/sandbox/image/layer"
	"example.com/kiln/sandbox/wire"
)

// writeSavedImage writes an image as `docker save` would, with the agent as its last layer.
func writeSavedImage(out io.Writer, source sandbox.Image, tag string, agent []byte) error {
	var layers []func(*tar.Writer) error
	for _, path := range source.Layers {
		layers = append(layers, treeOf(path, wire.JobTree))
	}
	layers = append(layers, treeOf(source.RootFS, ""), func(archive *tar.Writer) error {
		dir := &tar.Header{Typeflag: tar.TypeDir, Name: wire.AgentDir[1:], Mode: 0o755}
		return errors.Join(archive.WriteHeader(dir), writeFile(archive, wire.AgentPath[1:], agent))
	})

	buffer := bufio.NewWriterSize(out, 1<<20)
	saved := tar.NewWriter(buffer)
	manifest := tarball.Descriptor{Config: "config.json", RepoTags: []string{tag}}
	config := v1.ConfigFile{
		OS: "linux", Architecture: goruntime.GOARCH, Created: v1.Time{Time: time.Now()}, RootFS: v1.RootFS{Type: "layers"},
		Config: v1.Config{Labels: map[string]string{imageLabel: "true"}},
	}
	for i, write := range layers {
		name := fmt.Sprintf("layer%d.tar", i)
		digest, err := writeLayer(saved, name, write)
		if err != nil {
			return err
		}
		manifest.Layers, config.RootFS.DiffIDs = append(manifest.Layers, name), append(config.RootFS.DiffIDs, digest)
	}
	configText, configErr := json.Marshal(config)
	manifestText, manifestErr := json.Marshal(tarball.Manifest{manifest})
	return errors.Join(configErr, manifestErr,
		writeFile(saved, manifest.Config, configText), writeFile(saved, "manifest.json", manifestText), saved.Close(), buffer.Flush())
}

func treeOf(path, tree string) func(*tar.Writer) error {
	return func(archive *tar.Writer) error { return layer.ExportTree(path, tree, archive) }
}

// writeLayer calls write twice, since a tar's entry begins with its size. That needs no room on disk.
func writeLayer(saved *tar.Writer, name string, write func(*tar.Writer) error) (v1.Hash, error) {
	writeTo := func(out io.Writer) error {
		archive := tar.NewWriter(out)
		return errors.Join(write(archive), archive.Close())
	}
	var size byteCounter
	if err := writeTo(&size); err != nil {
		return v1.Hash{}, err
	}
	if err := saved.WriteHeader(&tar.Header{Name: name, Mode: 0o644, Size: int64(size)}); err != nil {
		return v1.Hash{}, err
	}
	hash := sha256.New()
	err := writeTo(io.MultiWriter(saved, hash))
	return v1.Hash{Algorithm: "sha256", Hex: fmt.Sprintf("%x", hash.Sum(nil))}, err
}

type byteCounter int64

func (c *byteCounter) Write(data []byte) (int, error) {
	*c += byteCounter(len(data))
	return len(data), nil
}

func writeFile(archive *tar.Writer, name string, data []byte) error {
	if err := archive.WriteHeader(&tar.Header{Name: name, Mode: 0o755, Size: int64(len(data))}); err != nil {
		return err
	}
	_, err := archive.Write(data)
	return err
}
