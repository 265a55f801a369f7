package archive

import (
	"slices"
	"testing"

	"github.com/minio/minio-go/v7/pkg/credentials"

	"viewtally/config"
)

// The sources are only listed here, never asked.
func TestMetadataServiceIsLeftOutWhenItMustBe(t *testing.T) {
	for _, name := range []string{"AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI", "AWS_CONTAINER_CREDENTIALS_FULL_URI"} {
		t.Setenv(name, "")
	}
	for _, test := range []struct {
		settings config.S3
		disabled string
		want     bool
	}{
		{config.S3{}, "", true},
		{config.S3{}, "TRUE", false},
		{config.S3{AccessKey: "id", SecretKey: "secret"}, "", false},
	} {
		t.Setenv("AWS_EC2_METADATA_DISABLED", test.disabled)
		listed := slices.ContainsFunc(credentialSources(test.settings), func(source credentials.Provider) bool {
			_, asksForRole := source.(*credentials.IAM)
			return asksForRole
		})
		if listed != test.want {
			t.Errorf("%+v: the machine's role is a source: %v", test, listed)
		}
	}
}
