# When each rule of the audit is an error, and when a warning, for the table of docs/audit.md.
# After a change here, run tools/manual.py.

loose-binary:
  error: An iOS app has a library, archive, object or program outside a framework; a framework
    or extension has two binaries; an iOS wheel has a binary not named `.so`
frameworks-folder:
  error: '`Frameworks/` holds something other than frameworks and Swift''s libraries'
nested-frameworks:
  error: An iOS framework or app extension has its own `Frameworks/`
ipa-layout:
  error: An `.ipa` holds a path that Xcode does not export, such as `__MACOSX` or `._Symbols`
  warning: The app has Swift's libraries, but the `.ipa` has no `SwiftSupport`
marker:
  error: A `.fwork` file, which tells Python where a module's framework is, is named for another
    Python or platform, or it and the framework's `.origin` do not lead to each other
  warning: The module's own marker has moved, and only the `.origin` is wrong, as in a Flet app
malformed:
  error: A binary or archive is damaged or cut off, or has only 32-bit code
  warning: A dSYM is damaged
not-dylib:
  error: A dynamic framework's binary is not an `MH_DYLIB` with an install name, or an app embeds
    a static one
install-name:
  error: A framework's install name is not its path below `@rpath`
  warning: It is in an app, where `missing-dependency` finds any harm, or is for macOS
encryption-info:
  error: Device code lacks `LC_ENCRYPTION_INFO_64`, or its cryptid is not 0
sdk-version:
  error: The binary names a major version of the SDK that Apple never released
  warning: It names none, or only the minor version is unknown
old-sdk:
  error: An app or extension was built with an SDK older than iOS 26
platform:
  error: Device, simulator and macOS code are mixed, an architecture is missing, or an `.ipa`
    holds a simulator app
minimum-os:
  error: The binary needs a newer system than its plist, the app or the wheel's tag says
  warning: The plist asks for more than the binary; the library is for macOS, is linked weakly,
    or only an extension links it
device-capability:
  error: An app holds code that was [built for newer chips only](variants.md#newer-chips-only),
    and neither its `UIRequiredDeviceCapabilities` nor its minimum OS keeps it off the older
    ones
duplicate-command:
  error: An rpath or dependency appears twice
  warning: The SDK is older than iOS 18 or macOS 15, so dyld allows it
uuid:
  error: There is no `LC_UUID`
  warning: The SDK is older than iOS 15 or macOS 12
text-size:
  error: '`__TEXT` is 500 MB or more'
bitcode:
  error: Device code carries bitcode
dsym:
  warning: The dSYM beside a framework has another UUID
plist-key:
  error: The package type, executable, supported platforms or minimum OS is wrong; an iPad app
    that shares the screen lacks a launch screen or an orientation; a resource bundle names
    an executable that it lacks
  warning: The supported platforms are missing; a framework has an unusual package type or executable
    name
no-bundle-version:
  error: '`CFBundleVersion` is missing'
no-short-version:
  error: '`CFBundleShortVersionString` is missing'
bundle-version:
  error: '`CFBundleVersion` is not one to three integers'
short-version:
  error: '`CFBundleShortVersionString` is not one to three integers'
bundle-id:
  error: The bundle id has characters other than letters, digits, `.` and `-`
duplicate-bundle-id:
  error: Two bundles share a bundle id
extension:
  error: An extension's bundle id does not start with the app's, or it names no extension point
  warning: Its versions are not the app's
signature:
  error: The signature does not match the files, or is missing in a device app or `.ipa`
  warning: Xcode has yet to embed and sign the framework, and it is unsigned, is in an xcframework,
    or only its headers changed
signing-identifier:
  error: The signing identifier is not the bundle id
privacy-manifest:
  error: An app, extension or framework uses a category and declares no reason
  warning: The framework is static, or is in an xcframework and not on Apple's list of SDKs
listed-sdk:
  error: A framework has no manifest, and is on Apple's list of SDKs that need one, or holds
    OpenSSL or BoringSSL
  warning: It holds Protobuf, Abseil, gRPC or LevelDB; it holds OpenSSL and is in an xcframework
privacy-category:
  error: A manifest names an unknown category
privacy-reason:
  error: A reason code is not one of its category's
invalid-manifest:
  error: A manifest has an unknown key, a value of the wrong type, an incomplete entry, or an
    unknown data type or purpose
  warning: A data type has no purpose
tracking-domains:
  error: It lists tracking domains without tracking, or tracks with an empty list
  warning: It tracks and has no list
purpose-string:
  error: Code in the app uses the camera, microphone, photos, contacts, Bluetooth, speech, health
    or motion, and the app's plist does not say why
  warning: The same for location
missing-dependency:
  error: A library is neither shipped where its name leads nor part of that system
  warning: The wheel requires a package that you did not name, which may have it
build-path:
  error: A dependency is a path of the build machine
  warning: An rpath or weak dependency is. SwiftPM's `PackageFrameworks` rpath passes
missing-symbol:
  error: A shipped library does not export what is imported from it
dynamic-lookup:
  error: An iOS import names no library, and nothing shipped exports it
  warning: Something exports it, or may. On macOS only imports that nothing exports are reported
unavailable-symbol:
  error: A system symbol is newer than the minimum OS, and is not imported weakly
unreviewed-symbol:
  error: With `--reviewed`, a system import is in no list
duplicate-state:
  error: Two images hold OpenMP, Python or PyTorch's dispatcher
  warning: They share a UUID, an install name, protobuf's registry or a variable
force-load:
  warning: A static archive has initialisers that a linker would drop, and no podspec beside
    it force-loads it
fortran-blas:
  error: Code imports or exports a name such as `sgemm_`. CBLAS and LAPACK names pass
non-public:
  error: Code imports a system symbol for which uploads have been refused, such as `getcontext`,
    `ptrace`, or the system's libffi or liblzma
  warning: It imports one that the SDK does not declare, such as `proc_pidinfo`
web-view:
  error: Code uses `UIWebView`
new-process:
  warning: A library imports `fork`, `exec*` or `system`
url-scheme:
  warning: A Python file of the app, such as `urllib/parse.py`, holds the text `itms-services`
wheel-tag:
  error: A wheel's name or a module's suffix does not fit its binaries
  warning: A wheel for any platform holds macOS code
wheel-record:
  error: A file does not have the hash that `RECORD` gives
  warning: '`RECORD` lists too few or too many files'
xcframework:
  error: The index is invalid, lists a missing library or dSYM folder, or has two entries for
    one platform
  warning: A slice for the Mac has lost its symbolic links, as it does in an npm package
