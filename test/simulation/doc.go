// Package simulation runs the judge, the aggregator and the sink through seeded
// crashes, failed and late writes and rival owners, and holds the outcome against a plain model.
package simulation
