//go:build !linux

package httpapi

import (
	"errors"
	"syscall"
)

func readNow(fd uintptr, buffer []byte) (int, syscall.Errno) {
	return errnoOf(syscall.Read(int(fd), buffer))
}

func writeNow(fd uintptr, buffer []byte) (int, syscall.Errno) {
	return errnoOf(syscall.Write(int(fd), buffer))
}

func errnoOf(n int, err error) (int, syscall.Errno) {
	errno, _ := errors.AsType[syscall.Errno](err)
	return n, errno
}
