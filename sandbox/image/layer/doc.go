// Package layer turns the layers of OCI images, and what sandboxes change, into EROFS files that a sandbox stacks
// in an overlay. Nothing is unpacked on the host, and no name in a layer is ever used as a path there.
//
// A shared layer (Builder) depends on no other, so every image that has it uses the same file. The file has three trees:
//
//	real   the files with their own owners and modes, for a sandbox with root
//	job    the same bytes, owned by the job's user
//	marks  the layer's whiteouts and opaque directories, which are never mounted
//
// Each image also has a small top layer (Stack.WriteTop). It holds whatever an overlay of the shared layers would
// get wrong: the whiteouts, kiln's own files, and the files of the layers that are not mounted.
//
// A layer of changes (WriteChanges) lies above the top layer, and is made for one image.
package layer
