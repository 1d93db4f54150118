package target

import (
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/coreos/ignition/v2/config/v3_4/types"

	"github.com/firelay-project/firelay/config"
	"github.com/firelay-project/firelay/internal/compose"
	"github.com/firelay-project/firelay/internal/plan"
	"github.com/firelay-project/firelay/internal/rootfs"
)

// UploadFolder holds the configs that pointers name.
const UploadFolder = "userdata/upload/"

// limits gives the most bytes that a platform takes, before any base64 of its API.
var limits = map[config.Platform]int{
	config.AWS:            16384,
	config.Azure:          65535,
	config.GCP:            262144,
	config.DigitalOcean:   65536,
	config.Hetzner:        32768,
	config.OpenStackCloud: 49149, // 65,535 in base64.
	config.VMware:         49152, // 65,536 in base64.
	config.Proxmox:        1 << 20,
}

func fits(data []byte, platform config.Platform) bool {
	limit, limited := limits[platform]
	return !limited || len(data) <= limit
}

func userDataFiles(p *plan.Plan, key []byte, c *compose.Config) (Files, config.Problems) {
	m, files := c.Machine, Files{}
	if m.Platform == "" && m.OS.Name != config.CloudInit {
		return nil, nil
	}
	name, data, shrink, pack := "userdata/"+string(m.Name), c.JSON, ignitionForms, packIgnition
	extension, uploadExtension := ".json", ".ign"
	var problems config.Problems
	if m.OS.Name == config.CloudInit {
		data, problems = cloudConfig(p, c, encodedFile)
		extension, uploadExtension, shrink, pack = ".yaml", ".yaml", cloudConfigForms, packCloudConfig
	}
	if !fits(data, m.Platform) {
		// The name follows the contents, so user-data that is in use keeps its file.
		mac := hmac.New(sha256.New, key)
		mac.Write(data)
		upload := fmt.Sprintf("%x%s", mac.Sum(nil)[:20], uploadExtension)
		compressed, pointer := shrink(p, data, string(p.UserData.URL)+"/"+upload)
		switch {
		case compressed != nil && fits(compressed, m.Platform):
			data = compressed
		case p.UserData.URL != "" && pointer != nil && fits(pointer, m.Platform):
			files[UploadFolder+upload], data = data, pointer
		default:
			packed := pack(p, c)
			if !fits(packed, m.Platform) {
				return nil, append(problems, tooLarge(p, c, len(data), len(packed)))
			}
			data = packed
		}
	}
	files[name+extension] = data
	if m.Platform == config.VMware {
		variable := "guestinfo.ignition.config.data"
		if m.OS.Name == config.CloudInit {
			variable = "guestinfo.userdata"
		}
		files[name+".vmx"] = fmt.Appendf(nil, "%s = %q\n%[1]s.encoding = \"base64\"\n", variable, base64.StdEncoding.EncodeToString(data))
	}
	return files, problems
}

// ignitionForms returns two small configs that Ignition replaces with the real one.
func ignitionForms(p *plan.Plan, data []byte, url string) (compressed, pointer []byte) {
	cfg := types.Config{Ignition: types.Ignition{Version: types.MaxVersion.String()}}
	cfg.Ignition.Config.Replace = types.Resource{Source: &url, Verification: types.Verification{Hash: new(fmt.Sprintf("sha512-%x", sha512.Sum512(data)))}}
	if len(p.TrustedPEM) > 0 {
		cfg.Ignition.Security.TLS.CertificateAuthorities = []types.Resource{rootfs.Smallest(p.TrustedPEM)}
	}
	cfg.Ignition.Proxy = compose.IgnitionProxy(p, p.Masters[0])
	return compress(data), rootfs.Marshal(cfg)
}

func compress(ignition []byte) []byte {
	cfg := types.Config{Ignition: types.Ignition{Version: types.MaxVersion.String()}}
	cfg.Ignition.Config.Replace = rootfs.Inline(rootfs.Gzip(ignition))
	cfg.Ignition.Config.Replace.Compression = new("gzip")
	return rootfs.Marshal(cfg)
}

// cloudConfigForms has no hash to offer, so it points over TLS only.
func cloudConfigForms(_ *plan.Plan, _ []byte, url string) (compressed, pointer []byte) {
	if !strings.HasPrefix(url, "https:") {
		return nil, nil
	}
	return nil, []byte("#include\n" + url + "\n")
}

func tooLarge(p *plan.Plan, c *compose.Config, size, compressed int) config.Problem {
	m := c.Machine
	advice := "set userdata.url, so that the user-data can point at an upload"
	if m.OS.Name == config.CloudInit {
		advice = "set userdata.url to an https URL, since cloud-init cannot check a hash"
	} else if p.UserData.URL != "" {
		advice = "even a pointer is too large; list fewer trustedCAs"
	}
	return p.Errorf(m.Field+".platform", "the user-data of %s is %d bytes (%d compressed), and %s takes %d; %s. The largest files are %s",
		m.Name, size, compressed, m.Platform, limits[m.Platform], advice, largestFiles(c.JSON))
}

func largestFiles(ignition []byte) string {
	var cfg types.Config
	_ = json.Unmarshal(ignition, &cfg) // compose has just written it.
	size := func(f types.File) int { return len(*cmp.Or(f.Contents.Source, new(string))) }
	files := cfg.Storage.Files
	slices.SortStableFunc(files, func(a, b types.File) int { return size(b) - size(a) })
	var list []string
	for _, f := range files[:min(len(files), 4)] {
		list = append(list, fmt.Sprintf("%s (%d)", f.Path, size(f)))
	}
	return strings.Join(list, ", ")
}
