package change

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"

	"github.com/values-watcher/values-watcher/internal/flux/source"
)

// maxSealed keeps the record well within the 256 KiB that an object's annotations may take.
const maxSealed = 96 << 10

// Key encrypts a Record, whose hashes would let a reader of the release guess a short password.
type Key [sha256.Size]byte

// KeyOf makes a key of the UIDs of a release's Secrets or, if it has none, of its ConfigMaps.
// Whoever can read the values can thus read the record, and nobody else.
func KeyOf(view source.View) Key {
	for _, kind := range []string{source.Secret, source.ConfigMap} {
		var salts []byte
		for _, r := range view {
			if r.Kind == kind && r.Role != source.KubeConfig && r.Last.Salt != [16]byte{} {
				salts = append(salts, r.Last.Salt[:]...)
			}
		}
		if salts != nil {
			return sha256.Sum256(salts)
		}
	}
	return Key{} // all its values stand in the release itself
}

func (k Key) cipher() cipher.AEAD {
	block, _ := aes.NewCipher(k[:]) // the size is valid
	aead, _ := cipher.NewGCM(block)
	return aead
}

// Seal returns the record as it is stored, or "" if it is too large for that. The nonce
// follows from the content, so that a record which has not changed needs no write.
func (k Key) Seal(r *Record) string {
	plain, _ := json.Marshal(r) // only a year past 9999 can fail
	aead, mac := k.cipher(), hmac.New(sha256.New, k[:])
	mac.Write(plain)
	nonce := mac.Sum(nil)[:aead.NonceSize()]
	if sealed := base64.RawStdEncoding.EncodeToString(aead.Seal(nonce, nonce, plain, nil)); len(sealed) <= maxSealed {
		return sealed
	}
	return ""
}

// Open reads a stored record. It reports false if that was sealed with another key, as when a source has been recreated.
func (k Key) Open(sealed string) (r Record, ok bool) {
	raw, err := base64.RawStdEncoding.DecodeString(sealed)
	aead := k.cipher()
	if err != nil || len(raw) < aead.NonceSize() {
		return Record{}, false
	}
	plain, err := aead.Open(nil, raw[:aead.NonceSize()], raw[aead.NonceSize():], nil)
	if err != nil || json.Unmarshal(plain, &r) != nil || len(r.Trials) > maxTrials {
		return Record{}, false
	}
	return r, true
}
