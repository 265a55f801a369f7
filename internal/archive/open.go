package archive

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"

	"viewtally/config"
)

const urlForms = "must be file:///absolute/folder, s3://bucket or s3://bucket/prefix"

// Open opens the archive at a file:// or s3:// URL. It fails if an S3 server
// refuses the settings, but not if none answers: that may pass.
func Open(ctx context.Context, location string, settings config.S3) (Bucket, error) {
	parsed, err := url.Parse(location)
	switch {
	case err != nil: // its text would repeat any password
		return nil, errors.New("--archive-url: not a URL: " + urlForms)
	case parsed.User != nil:
		return nil, errors.New("--archive-url: must hold no credentials: use --s3-access-key and --s3-secret-key")
	case parsed.RawQuery != "" || parsed.Fragment != "":
		return nil, errors.New("--archive-url: takes no options: use the --s3 flags, and write ? as %3F and # as %23")
	case parsed.Scheme == "file" && (parsed.Host == "" || parsed.Host == "localhost") && parsed.Path != "":
		folder, err := OpenFolder(parsed.Path)
		if err != nil {
			return nil, err
		}
		return folder, nil
	case parsed.Scheme == "s3" && parsed.Host != "":
		return openS3(ctx, parsed.Host, strings.Trim(parsed.Path, "/"), settings)
	}
	return nil, fmt.Errorf("--archive-url: bad value %q: %s", location, urlForms)
}
