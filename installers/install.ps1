# Installs rsretrieval for this user on Windows. Finds or fetches uv, which finds or fetches a
# Python for install.py. Arguments go to install.py.
$ErrorActionPreference = 'Stop'
$root = Split-Path $PSScriptRoot
$scratch = Join-Path $env:TEMP ([guid]::NewGuid())
New-Item -ItemType Directory $scratch | Out-Null

try {
    if (Test-Path -LiteralPath "$root\wheels") {  # an offline bundle
        $uv = "$root\uv.exe"
        $env:UV_OFFLINE = '1'
    } elseif (Get-Command uv -ErrorAction SilentlyContinue) {
        $uv = 'uv'
    } else {
        if (Get-Command py -ErrorAction SilentlyContinue) {
            py -m pip install --quiet --target $scratch uv
        }
        $uv = "$scratch\bin\uv.exe"
        if (-not (Test-Path -LiteralPath $uv)) {
            $env:UV_UNMANAGED_INSTALL = "$scratch\bin"
            Invoke-WebRequest -UseBasicParsing https://astral.sh/uv/install.ps1 -OutFile "$scratch\get-uv.ps1"
            & "$scratch\get-uv.ps1"
        }
    }
    $python = Get-Content -LiteralPath "$PSScriptRoot\python-version"
    & $uv run --no-project --python $python "$PSScriptRoot\install.py" @args
    exit $LASTEXITCODE
} finally {
    Remove-Item -Recurse -Force -LiteralPath $scratch
}
