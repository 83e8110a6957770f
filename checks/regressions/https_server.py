"""An HTTPS server on the loopback interface, with a certificate authority of its own.

An app can neither start openssl nor import cryptography, so this writes the certificates itself.
Their keys are made of Mersenne primes, which takes no search and keeps no secret.
"""

import contextlib
import hashlib
import ssl
import threading
from base64 import encodebytes
from http.server import BaseHTTPRequestHandler, HTTPServer

BODY = b"weights"
_E = 65537


def _der(tag, *parts):
    body = b"".join(parts)
    size = len(body).to_bytes(2).lstrip(b"\0") or b"\0"
    return bytes([tag, *[0x80 + len(size)] * (len(body) > 127)]) + size + body


def _sequence(*parts):
    return _der(0x30, *parts)


def _integers(*values):
    return b"".join(_der(2, each.to_bytes(each.bit_length() // 8 + 1)) for each in values)


def _oid(digits):
    return _der(6, bytes.fromhex(digits))


def _algorithm(digits):
    return _sequence(_oid(digits), _der(5))


def _extension(digits, value, critical=False):
    return _sequence(_oid(digits), _der(1, b"\xff") * critical, _der(4, value))


def _pem(label, data):
    return f"-----BEGIN {label}-----\n{encodebytes(data).decode()}-----END {label}-----\n"


class Party:
    """A name with an RSA key."""

    def __init__(self, name, first, second):
        p, q = 2**first - 1, 2**second - 1
        self.n, self.d = p * q, pow(_E, -1, (p - 1) * (q - 1))
        self.name = _sequence(_der(0x31, _sequence(_oid("550403"), _der(12, name.encode()))))
        self.id = hashlib.sha256(self.name).digest()[:20]
        numbers = (0, self.n, _E, self.d, p, q, self.d % (p - 1), self.d % (q - 1), pow(q, -1, p))
        self.key = _pem("RSA PRIVATE KEY", _sequence(_integers(*numbers)))

    def certify(self, subject):
        """Itself as an authority, or another party as the server at 127.0.0.1."""
        extensions = [
            _extension("551d0e", _der(4, subject.id)),
            _extension("551d23", _sequence(_der(0x80, self.id))),
        ]
        if subject is self:
            extensions.append(_extension("551d13", _sequence(_der(1, b"\xff")), True))
            extensions.append(_extension("551d0f", _der(3, b"\2\4"), True))  # signs certificates
        else:
            extensions.append(_extension("551d11", _sequence(_der(0x87, bytes([127, 0, 0, 1])))))
        rsa, with_sha256 = _algorithm("2a864886f70d010101"), _algorithm("2a864886f70d01010b")
        signed = _sequence(
            *(_der(0xA0, _integers(2)), _integers(1 + (subject is self)), with_sha256, self.name),
            _sequence(_der(0x17, b"200101000000Z"), _der(0x18, b"99991231235959Z")),
            subject.name,
            _sequence(rsa, _der(3, b"\0", _sequence(_integers(subject.n, _E)))),
            _der(0xA3, _sequence(*extensions)),
        )
        digest = hashlib.sha256(signed).digest()
        message = b"\0" + _sequence(_algorithm("608648016503040201"), _der(4, digest))
        size = (self.n.bit_length() + 7) // 8
        padded = int.from_bytes(b"\1" + message.rjust(size - 2, b"\xff"))
        signature = pow(padded, self.d, self.n).to_bytes(size)
        return _pem("CERTIFICATE", _sequence(signed, with_sha256, _der(3, b"\0", signature)))


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.send_header("Content-Length", str(len(BODY)))
        self.end_headers()
        self.wfile.write(BODY)

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def serving(authority, folder):
    """Gives the address of a file that holds BODY."""
    party = Party("server", 607, 2203)
    (folder / "server.pem").write_text(party.key + authority.certify(party))
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(folder / "server.pem")
    with HTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield f"https://127.0.0.1:{server.server_port}/file"
        server.shutdown()
