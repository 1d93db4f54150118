//go:build e2e

package lab

import (
	"fmt"
	"os"
	"regexp"
	"strconv"
)

var memAvailable = regexp.MustCompile(`MemAvailable: +(\d+) kB`)

// checkMemory fails at once where the scenarios would fail slowly, since the nodes' disks are in memory too.
func checkMemory(neededGiB int) error {
	info, err := os.ReadFile("/proc/meminfo")
	if err != nil {
		return err
	}
	match := memAvailable.FindSubmatch(info)
	if match == nil {
		return fmt.Errorf("/proc/meminfo has no line like %s", memAvailable)
	}
	kiB, err := strconv.Atoi(string(match[1]))
	if err == nil && kiB < neededGiB<<20 {
		return fmt.Errorf("the lab needs %d GiB of free memory, and has %.1f; end other programs, or run one cluster at a time with ONE_BY_ONE=true", neededGiB, float64(kiB)/(1<<20))
	}
	return err
}
