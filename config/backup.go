package config

import (
	"regexp"
	"slices"
	"strings"
)

// Backup says where etcd's timed snapshots go besides the members' disks.
type Backup struct {
	S3 *S3 `yaml:"s3" doc:"A store that speaks S3's protocol."`
}

// S3 is a folder in an S3 store.
type S3 struct {
	URL       URL        `yaml:"url" jsonschema:"required" doc:"The server, a bucket and a folder of this cluster's own, such as https://s3.example.com/bucket/prod."`
	Region    Name       `yaml:"region" default:"us-east-1" doc:"Region of the bucket."`
	AccessKey Credential `yaml:"accessKey" jsonschema:"required" doc:"ID of a key that may list, get, put and delete there."`
	SecretKey Credential `yaml:"secretKey" jsonschema:"required" doc:"Its secret."`
	Keep      int        `yaml:"keep" default:"84" doc:"How many snapshots the folder keeps. Each member sends four a day."`
}

var bucketPath = regexp.MustCompile(`^(/\w[\w.-]*)+/?$`)

func (r *report) validateBackup() {
	const at = "etcd.backup.s3"
	s3 := r.Etcd.Backup.S3
	if s3 == nil {
		return
	}
	if slices.Contains(r.Disable, "etcd-snapshots") {
		r.errorf(at, "there is nothing to send, since etcd-snapshots is under disable; remove one of the two")
	}
	switch u := s3.URL.Parsed(); {
	case s3.URL == "":
	case u.User != nil:
		r.errorf(at+".url", "has a login in it; give that as accessKey and secretKey")
	case !bucketPath.MatchString(u.EscapedPath()) || strings.ContainsAny(string(s3.URL), "?#"):
		r.errorf(at+".url", `needs the bucket in its path, in letters, digits, "-", "_" and "."; write a URL such as https://s3.example.com/bucket/prod`)
	case u.Scheme != "https":
		r.warnf(at+".url", "snapshots would cross the network unencrypted; use https")
	}
	if s3.Keep < 1 {
		r.errorf(at+".keep", "must be at least 1")
	}
	for key, credential := range map[string]Credential{"accessKey": s3.AccessKey, "secretKey": s3.SecretKey} {
		field := at + "." + key
		if credential.IsZero() && r.IsSet(field) && !r.failed[field] {
			r.errorf(field, "is empty; write it as {env: NAME} or {file: PATH}")
		}
		r.validateCredential(field, credential)
	}
}
