# Firecracker: see docs/firecracker.md, and docs/emulated-host.md for test-vm.

.PHONY: kernel firecracker test-guest test-vm

# $(call passed,NAMES) hands those variables on through sudo, where they are set.
passed = env $(foreach name,$(1),$(if $($(name)),'$(name)=$($(name))'))

kernel:
	@$(AS_ROOT) $(call passed,KERNEL_SOURCE KERNEL_BUILD_DIR) deploy/kernel/install.sh

firecracker:
	@deploy/setup apt curl ca-certificates e2fsprogs
	@$(AS_ROOT) $(call passed,FIRECRACKER_VERSION FIRECRACKER_SHA256 FIRECRACKER_RELEASES) deploy/firecracker/install.sh

# These tests boot the guest kernel under QEMU. `make test` runs them only if it is built, which takes several minutes.
test-guest: kernel
	$(MAKE) --no-print-directory test-go PACKAGES=./sandbox/firecracker

# For example: make test-vm FIRECRACKER=~/firecracker JAILER=~/jailer STEPS='cgroup batch'
test-vm: setup kernel
	@deploy/setup apt qemu-system-x86 e2fsprogs buildah
	$(AS_ROOT) $(call passed,FIRECRACKER JAILER TEST_FLAGS CASES) deploy/vmtest/run.sh $(STEPS)
