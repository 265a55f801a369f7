package eventlog

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"

	"viewtally/internal/store"
)

// keyRecord identifies the installation's pseudonym key. It is kept in the
// manifest, so that an edge needs no store, and in the store, so that it outlives a wiped log.
type keyRecord struct {
	Fingerprint string `json:"fingerprint"`
	// Secret is empty when the key comes from --pseudonym-key, which is never stored.
	Secret string `json:"secret,omitempty"`
}

func newKeyRecord(given string) keyRecord {
	if given != "" {
		return keyRecord{Fingerprint: fingerprint(given)}
	}
	made := rand.Text()
	return keyRecord{Fingerprint: fingerprint(made), Secret: made}
}

func fingerprint(secret string) string {
	sum := sha256.Sum256([]byte("fingerprint:" + secret))
	return hex.EncodeToString(sum[:8])
}

// SameKey reports whether two values settled under store.PseudonymKeyName stand for one key.
func SameKey(a, b []byte) bool {
	var first, second keyRecord
	return errors.Join(json.Unmarshal(a, &first), json.Unmarshal(b, &second)) == nil && first.Fingerprint == second.Fingerprint
}

func (l *Log) secretOf(key keyRecord) string {
	if key.Secret != "" {
		return key.Secret
	}
	return string(l.Settings.PseudonymKey)
}

// agreeOnKey returns the key that the manifest should have. The store's beats
// the log's, because the sketches were made with it. A store that is down is asked again later.
func (l *Log) agreeOnKey(ctx context.Context, key keyRecord) (keyRecord, error) {
	if l.settledKey == nil && l.Settle != nil {
		proposed, err := json.Marshal(key)
		if err != nil {
			return key, err
		}
		ctx, cancel := context.WithTimeout(ctx, requestTimeout)
		defer cancel()
		if settled, err := l.Settle(ctx, store.PseudonymKeyName, proposed); err == nil {
			if err := json.Unmarshal(settled, &l.settledKey); err != nil {
				return key, settingsError{fmt.Errorf("the store's pseudonym key is damaged: %w", err)}
			}
		}
	}
	if l.settledKey != nil {
		key = *l.settledKey
	}
	switch given := string(l.Settings.PseudonymKey); {
	case given == "" && key.Secret == "":
		return key, settingsError{fmt.Errorf("this installation was set up with a pseudonym key (fingerprint %s): give it with --pseudonym-key or --pseudonym-key-file", key.Fingerprint)}
	case given != "" && fingerprint(given) != key.Fingerprint:
		return key, settingsError{fmt.Errorf("--pseudonym-key has fingerprint %s, but this installation's pseudonym key has %s: all instances need the same one", fingerprint(given), key.Fingerprint)}
	}
	return key, nil
}
