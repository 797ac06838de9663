// Package pool hands out the folders in which runagent makes checkouts.
package pool
