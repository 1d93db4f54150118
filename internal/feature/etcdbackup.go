package feature

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/firelay-project/firelay/internal/encode"
	"github.com/firelay-project/firelay/internal/plan"
)

// etcdBackup has each member send its timed snapshots to an S3 store.
func etcdBackup(p *plan.Plan) Feature {
	return Feature{
		On:        p.Etcd.Backup.S3 != nil,
		Fragments: []Fragment{{File: "etcd/etcd-backup", When: "etcd members, with etcd.backup.s3", For: p.KubernetesEtcd.Has}},
		Shared:    Files{"etcd/s3.env": s3Env, "etcd/s3.curl": s3Login},
	}
}

func s3Env(a *Assets, _ *plan.Machine) []byte {
	s3 := a.plan.Etcd.Backup.S3
	u := s3.URL.Parsed()
	bucket, folder, _ := strings.Cut(strings.Trim(u.Path, "/")+"/", "/")
	return encode.Env{"S3_BUCKET": u.Scheme + "://" + u.Host + "/" + bucket, "S3_FOLDER": folder, "S3_KEEP": strconv.Itoa(s3.Keep)}.File()
}

// s3Login is a config file for curl, so that the key is on no command line.
func s3Login(a *Assets, _ *plan.Machine) []byte {
	p, s3 := a.plan, a.plan.Etcd.Backup.S3
	return fmt.Appendf(nil, "aws-sigv4 = %s\nuser = %s\n",
		encode.Quoted("aws:amz:"+string(s3.Region)+":s3"), encode.Quoted(p.Secret(s3.AccessKey)+":"+p.Secret(s3.SecretKey)))
}
