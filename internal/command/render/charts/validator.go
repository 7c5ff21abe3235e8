package charts

import (
	"errors"
	"net/http"
	"time"
)

// errUnchanged is the result of a request whose server confirms the copy that we have.
var errUnchanged = errors.New("it has not changed")

// validator names a version of a file on an HTTP server. It has one of its fields, or none if the version cannot be told from others.
type validator struct{ ETag, LastModified string }

// validatorOf returns the validator with which a response's body can be confirmed later, or none.
func validatorOf(response *http.Response) validator {
	// A body that ends only with its connection may have been cut short unnoticed.
	isFramed := len(response.TransferEncoding) > 0 || response.Uncompressed || response.ProtoMajor > 1
	hasEnd := response.ContentLength >= 0 || isFramed
	tag, modified := response.Header.Get("ETag"), response.Header.Get("Last-Modified")
	switch {
	case !hasEnd, modified != "" && !longBefore(modified, response.Header.Get("Date")):
		return validator{}
	case tag != "":
		return validator{ETag: tag}
	}
	return validator{LastModified: modified}
}

// longBefore reports whether a file was last modified over a second before it was sent. Otherwise it may change again
// and keep its Last-Modified, which counts whole seconds, and also its ETag, which nginx makes of that time.
func longBefore(lastModified, date string) bool {
	modified, errModified := http.ParseTime(lastModified)
	sent, errSent := http.ParseTime(date)
	return errModified == nil && errSent == nil && sent.Sub(modified) > time.Second
}

// condition makes a request conditional, if there is a validator.
func (v validator) condition(asked *http.Request) {
	if v.ETag != "" {
		asked.Header.Set("If-None-Match", v.ETag)
	} else if v.LastModified != "" {
		asked.Header.Set("If-Modified-Since", v.LastModified)
	}
}

// confirmedBy reports whether a 304 is about this version, as far as it tells. If-Modified-Since also gets a 304 for an older file that has been put back.
func (v validator) confirmedBy(notModified *http.Response) bool {
	modified := notModified.Header.Get("Last-Modified")
	return v.ETag != "" || modified == "" || modified == v.LastModified
}
