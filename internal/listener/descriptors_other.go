//go:build !unix

package listener

func descriptorLimit() int { return maxDescriptors }
