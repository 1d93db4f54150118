package config_test

import "testing"

func TestTheS3StoreNeedsABucketAndAKey(t *testing.T) {
	s3 := func(url, more string) string {
		return withNodes("etcd: {backup: {s3: {url: '" + url + "', accessKey: a, secretKey: {env: B}" + more + "}}}")
	}
	expect(t,
		s3("https://s3.example.com/bucket/prod/", ""), "",
		s3("https://s3.example.com/bucket", ", region: eu-west-1"), "",
		s3("https://bucket.s3.example.com", ""), "error: needs the bucket in its path",
		s3("https://s3.example.com/bucket/../other", ""), "error: needs the bucket in its path",
		s3("https://a:b@s3.example.com/bucket", ""), "error: give that as accessKey and secretKey",
		s3("http://s3.example.com/bucket", ""), "warning: use https",
		s3("https://s3.example.com/bucket", ", keep: 0"), "error: must be at least 1",
		s3("https://s3.example.com/bucket", "")+"\ndisable: [etcd-snapshots]", "error: there is nothing to send",
		withNodes("etcd: {backup: {s3: {url: 'https://s3.example.com/b', accessKey: a}}}"), "error: secretKey",
	)
}
