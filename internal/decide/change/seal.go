package change

import (
	"bytes"
	"compress/flate"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"sync"
)

// SealingKey encrypts what has leaves in it, since their hashes would let a reader guess a short password.
type SealingKey [sha256.Size]byte

// A compressor takes a megabyte, and the leaves of a group's members are mostly the same.
var compressors = sync.Pool{New: func() any {
	w, _ := flate.NewWriter(nil, flate.BestSpeed) // the level is valid
	return w
}}

// Seal returns a value as it is stored on an object. It opens under that object's name alone.
// The nonce follows from the content, so that a value which has not changed needs no write.
func (k SealingKey) Seal(name string, value any) string {
	var plain bytes.Buffer
	w, _ := compressors.Get().(*flate.Writer)
	defer compressors.Put(w)
	w.Reset(&plain)
	_ = json.NewEncoder(w).Encode(value) // only a year past 9999 can fail
	_ = w.Close()
	aead, mac := k.cipher(), hmac.New(sha256.New, k[:])
	mac.Write([]byte(name + "\x00"))
	mac.Write(plain.Bytes())
	nonce := mac.Sum(nil)[:aead.NonceSize()]
	return base64.RawStdEncoding.EncodeToString(aead.Seal(nonce, nonce, plain.Bytes(), []byte(name)))
}

// Open reads what Seal has returned. It reports false for any other text, key or name.
func (k SealingKey) Open(name, sealed string, into any) bool {
	plain, ok := k.decrypt(name, sealed)
	if !ok {
		return false
	}
	err := json.NewDecoder(flate.NewReader(bytes.NewReader(plain))).Decode(into)
	return err == nil
}

func (k SealingKey) decrypt(name, sealed string) (plain []byte, ok bool) {
	raw, err := base64.RawStdEncoding.DecodeString(sealed)
	aead := k.cipher()
	if err != nil || len(raw) < aead.NonceSize() {
		return nil, false
	}
	plain, err = aead.Open(nil, raw[:aead.NonceSize()], raw[aead.NonceSize():], []byte(name))
	return plain, err == nil
}

func (k SealingKey) cipher() cipher.AEAD {
	block, _ := aes.NewCipher(k[:]) // the size is valid
	aead, _ := cipher.NewGCM(block)
	return aead
}
