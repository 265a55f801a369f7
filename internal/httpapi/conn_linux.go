package httpapi

import (
	"syscall"
	"unsafe"
)

func readNow(fd uintptr, buffer []byte) (int, syscall.Errno) {
	n, _, errno := syscall.RawSyscall6(syscall.SYS_RECVFROM, fd, uintptr(unsafe.Pointer(&buffer[0])), uintptr(len(buffer)), 0, 0, 0)
	return int(n), errno
}

func writeNow(fd uintptr, buffer []byte) (int, syscall.Errno) {
	n, _, errno := syscall.RawSyscall6(syscall.SYS_SENDTO, fd, uintptr(unsafe.Pointer(&buffer[0])), uintptr(len(buffer)), syscall.MSG_NOSIGNAL, 0, 0)
	return int(n), errno
}
