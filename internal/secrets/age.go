package secrets

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"

	"filippo.io/age"
	"filippo.io/age/agessh"
	"filippo.io/age/armor"

	"github.com/firelay-project/firelay/config"
)

// The variables that give the key which opens an encrypted store.
const (
	KeyVariable     = "FIRELAY_AGE_KEY"
	KeyFileVariable = "FIRELAY_AGE_KEY_FILE"
)

// ErrNoKey says that neither variable is set.
var ErrNoKey = errors.New("the store is encrypted with age; set " + KeyFileVariable + " to your key file, or " + KeyVariable + " to the key")

func isArmored(data []byte) bool { return bytes.HasPrefix(data, []byte(armor.Header)) }

func isEncrypted(data []byte) bool {
	return isArmored(data) || bytes.HasPrefix(data, []byte("age-encryption.org/"))
}

func identities() ([]age.Identity, error) {
	text, from := []byte(os.Getenv(KeyVariable)), KeyVariable
	if path := os.Getenv(KeyFileVariable); len(text) == 0 && path != "" {
		var err error
		if text, err = os.ReadFile(path); err != nil {
			// The path is not shown, since a key may have been put there by mistake.
			return nil, fmt.Errorf("the file in %s cannot be read: %w", KeyFileVariable, errors.Unwrap(err))
		}
		from = KeyFileVariable
	}
	if len(text) == 0 {
		return nil, ErrNoKey
	}
	if list, err := age.ParseIdentities(bytes.NewReader(text)); err == nil {
		return list, nil
	}
	if identity, err := agessh.ParseIdentity(text); err == nil {
		return []age.Identity{identity}, nil
	}
	return nil, fmt.Errorf("%s gives neither an age key nor an SSH key without a passphrase", from)
}

func decrypt(data []byte) ([]byte, error) {
	keys, err := identities()
	if err != nil {
		return nil, err
	}
	var source io.Reader = bytes.NewReader(data)
	if isArmored(data) {
		source = armor.NewReader(source)
	}
	plain, err := age.Decrypt(source, keys...)
	if _, wrongKey := errors.AsType[*age.NoIdentityMatchError](err); wrongKey {
		return nil, ErrNotRecipient
	}
	if err == nil {
		data, err = io.ReadAll(plain)
	}
	if err != nil { // age's errors may quote the file, which might be a plain store.
		return nil, errors.New("it is damaged, or not an age file; restore it from a backup")
	}
	return data, nil
}

// ErrNotRecipient says that the key at hand does not open the store.
var ErrNotRecipient = errors.New("your age key is not one of the store's recipients")

// encrypt also proves that the key at hand opens the result, since the only
// other copy is about to be replaced.
func encrypt(text []byte, recipients []config.Recipient) ([]byte, error) {
	var keys []age.Recipient
	for _, recipient := range recipients {
		key, err := recipient.Parsed()
		if err != nil {
			return nil, err
		}
		keys = append(keys, key)
	}
	var data bytes.Buffer
	armored := armor.NewWriter(&data)
	w, err := age.Encrypt(armored, keys...)
	if err != nil {
		return nil, err
	}
	_, err = w.Write(text)
	if err = errors.Join(err, w.Close(), armored.Close()); err != nil {
		return nil, err
	}
	if _, err = decrypt(data.Bytes()); errors.Is(err, ErrNotRecipient) {
		return nil, errors.New("your own age key is not among secrets.recipients, so you would be locked out; add it, and let another recipient remove it")
	}
	return data.Bytes(), err
}
