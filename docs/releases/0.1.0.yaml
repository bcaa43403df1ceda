added:
  - en: A `Valkey` gives a standalone server behind a Service, with optional RDB or AOF persistence.
    ru: Ресурс `Valkey` создаёт одиночный сервер за сервисом Kubernetes. Данные можно сохранять в RDB или AOF.
  - en: Changes to `configuration` and `persistence` reach the running server, and a value that Valkey refuses leaves the old one in force.
    ru: Изменения `configuration` и `persistence` применяются без перезапуска. Если Valkey отклоняет значение, остаётся прежнее.
  - en: A `ValkeyClass` sets the versions, sizes, directives, CEL rules and pod placement on offer to teams.
    ru: В `ValkeyClass` задаются доступные командам версии, размеры, директивы, правила CEL и размещение подов.
  - en: Admission webhooks refuse a faulty manifest, list its faults, and say how to mend each.
    ru: Вебхуки допуска отклоняют манифест с ошибками, перечисляют их и подсказывают, как исправить каждую.
  - en: The Helm chart installs the controller and the webhook for the whole cluster or for a list of namespaces.
    ru: Helm-чарт устанавливает контроллер и вебхук для всего кластера или для списка пространств имён.
  - en: Users with the roles ReadOnly, ReadWrite and Monitoring are added, changed and removed on the running server. A replaced password can work on for a set time.
    ru: Пользователи с ролями ReadOnly, ReadWrite и Monitoring добавляются, меняются и удаляются без перезапуска. Прежний пароль может действовать ещё заданное время.
  - en: TLS takes your own certificate or one from cert-manager, and is turned on, turned off and renewed with no restart.
    ru: TLS работает с вашим сертификатом или с сертификатом от cert-manager. Включение, отключение и продление не требуют перезапуска.
  - en: A volume grows, and CPU and memory change, under the running server.
    ru: Том расширяется, а процессор и память меняются без остановки сервера.
  - en: The optional `DNSZone` keeps DNS records at Yandex 360 in step with a list, and deletes only those that it created.
    ru: Дополнение `DNSZone` приводит DNS-записи в Яндекс 360 к заданному списку и удаляет только те, что создало само.
  - en: The optional `ProxyPass` makes an Ingress to Services or to outside addresses, with TLS, WebSocket and basic auth.
    ru: Дополнение `ProxyPass` создаёт Ingress к сервисам или внешним адресам с поддержкой TLS, WebSocket и базовой аутентификации.
  - en: With `replicas`, an instance fails over behind its Service, fences the old primary, and restarts by a rollout that loses no write.
    ru: С полем `replicas` экземпляр сам переключается на реплику за тем же сервисом, запрещает запись прежнему основному серверу и перезапускается поочерёдно без потери записей.
  - en: "`kubectl valet check` gives admission's verdict on manifests with no cluster, with each fault's file and line."
    ru: "`kubectl valet check` проверяет манифесты без кластера так же, как вебхук допуска, и указывает файл и строку каждой ошибки."
  - en: Backups go to any S3 store, on demand as a `ValkeyBackup` or on a schedule with retention.
    ru: Резервные копии сохраняются в любое хранилище S3 по запросу (`ValkeyBackup`) или по расписанию, с удалением устаревших.
  - en: "`bootstrap` fills a new instance from a backup, an RDB file, or a running Redis or Valkey, which it can follow until a cutover."
    ru: Поле `bootstrap` наполняет новый экземпляр из резервной копии, файла RDB или работающего Redis либо Valkey, причём репликация может продолжаться до переключения.
  - en: Each pod serves metrics under redis_exporter's names, and the chart offers PodMonitors, alerts and a Grafana dashboard.
    ru: Каждый под отдаёт метрики под именами redis_exporter, а в чарте есть PodMonitor, правила оповещений и панель Grafana.
  - en: "`networkPolicy` lets only the listed clients connect to an instance."
    ru: Поле `networkPolicy` разрешает подключаться к экземпляру только перечисленным клиентам.
  - en: "`kubectl valet` shows an instance's status, opens a console, and runs a switchover, a restart or a backup."
    ru: "`kubectl valet` показывает состояние экземпляра, открывает консоль, переключает основной сервер, перезапускает экземпляр и делает резервную копию."
  - en: With `shards`, an instance is a Valkey Cluster, whose slots move online when their number changes.
    ru: С полем `shards` экземпляр работает как Valkey Cluster. При изменении числа шардов слоты переносятся без остановки.
  - en: The status shows `pendingTemplate` for a server whose pod template has changed and applies at its next restart, and the next `action` for one that is due for a restart. A change that was already pending before this upgrade isn't shown.
    ru: В статусе сервера появилось поле `pendingTemplate`, если шаблон пода изменился и вступит в силу при следующем перезапуске, и поле `action` со следующим шагом перед перезапуском. Изменения, ожидавшие перезапуска ещё до этого обновления, не показываются.
  - en: Handlers can use `@reconcile`, get an `Instance`, and declare their rights. `deno task generate` writes the chart's RBAC and webhook rules from them.
    ru: Обработчики могут использовать `@reconcile`, получать `Instance` и объявлять нужные права. По ним `deno task generate` создаёт правила RBAC и вебхуков в чарте.
  - en: Handlers can be advisory, limit their attempts, resume after a restart, wait for a quiet spec, and run at start-up and clean-up. A daemon can set the status and have a grace period. Admission sees the user and dry runs, and can review deletions and edits to metadata.
    ru: Обработчик может быть необязательным, ограничивать число попыток, выполняться после перезапуска, ждать, пока спецификация перестанет меняться, и запускаться при старте и завершении. Демон может менять статус и получать время на завершение. Вебхуку доступны пользователь и признак пробного запуска, а также удаления и правки метаданных.
  - en: The runtime runs any operator through `run`, from a clone or an npm package. Handlers work on built-in kinds and on other operators' CRDs, with filters, old values, steps, raw events and indexes. `MemoryKit` tests them with no cluster.
    ru: Среда выполнения запускает любой оператор через `run` и подключается из клона репозитория или из пакета npm. Обработчики работают со встроенными типами и чужими CRD, поддерживают фильтры, прежние значения, шаги, события наблюдения и индексы. `MemoryKit` тестирует их без кластера.
  - en: "`tls.mode: Managed` gives TLS with no cert-manager, and renews its CA and certificates live. `clientCertificates` turns on mutual TLS in any mode."
    ru: "`tls.mode: Managed` включает TLS без cert-manager и обновляет центр сертификации и сертификаты на ходу. `clientCertificates` включает взаимный TLS в любом режиме."
  - en: A class can add sidecars, init containers and volumes, use user namespaces, and set the resources of the agent and of Jobs.
    ru: Класс может добавлять вспомогательные контейнеры, init-контейнеры и тома, включать пространства имён пользователей и задавать ресурсы агента и заданий.
  - en: Pods run with the ids that OpenShift assigns. The chart takes affinity, spread, labels, annotations, security contexts, environment, and the webhook's port and network.
    ru: Поды работают с идентификаторами, которые назначает OpenShift. В чарте настраиваются размещение, метки, аннотации, контексты безопасности, окружение, порт и сеть вебхука.
  - en: A Service takes `loadBalancerClass` and `externalTrafficPolicy`, and cert-manager takes a `commonName` and external issuers.
    ru: Для сервиса можно задать `loadBalancerClass` и `externalTrafficPolicy`, а для cert-manager — `commonName` и внешнего издателя.
  - en: "`deno task release` reproducibly builds an image for amd64 and arm64 with SBOMs, the chart, `install.yaml`, the kubectl plugin, the runtime's package and checksums. A GitHub Actions workflow publishes them on a tag."
    ru: "`deno task release` воспроизводимо собирает образ для amd64 и arm64 с SBOM, чарт, `install.yaml`, плагин kubectl, пакет среды выполнения и контрольные суммы. Процесс GitHub Actions публикует их при создании тега."
  - en: Valet rebuilds a replica that has damaged files, a full volume or a lost node, and restarts a frozen server. A class can set `rebuildAfter`, and the plugin has `rebuild` and `repair`. The controller may now delete an instance's claims for this, but only while a healthy primary has the data.
    ru: Valet пересоздаёт реплику с повреждёнными файлами, заполненным томом или потерянным узлом и перезапускает зависший сервер. В классе появилось поле `rebuildAfter`, а в плагине — команды `rebuild` и `repair`. Контроллер может удалить для этого заявку на том, но только пока данные есть у исправного основного сервера.
  - en: Shards survive the loss of a node that runs half of their primaries. The condition `SurvivesNodeLoss` warns of a layout that one node's loss would stop.
    ru: Шарды переживают потерю узла, на котором работает половина основных серверов. Условие `SurvivesNodeLoss` предупреждает, если потеря одного узла остановит запись.
  - en: A `ValkeyRestore`, or `kubectl valet restore`, puts a backup or a moment into a running instance, and backs the present data up first. A server that an earlier release started needs one restart before that.
    ru: Ресурс `ValkeyRestore` или команда `kubectl valet restore` возвращает работающий экземпляр к резервной копии или к моменту времени, предварительно сохранив текущие данные. Сервер, запущенный прежней версией, нужно для этого один раз перезапустить.
  - en: "`backup.continuous` archives every write. `kubectl valet history` lists the writes, and a restore or a bootstrap can stop at a time or just before one of them."
    ru: Поле `backup.continuous` включает архивирование каждой записи. Команда `kubectl valet history` выводит их список, а восстановление можно остановить на заданном времени или прямо перед нужной записью.
  - en: "`bootstrap.s3.follow` makes a read-only standby that needs only the bucket."
    ru: Поле `bootstrap.s3.follow` создаёт резервный экземпляр только для чтения, которому нужен лишь доступ к бакету.
  - en: Backups record their number of keys, `keepFor` keeps them by age, and retention spares the last one that has keys.
    ru: В резервных копиях записывается число ключей, поле `keepFor` задаёт срок хранения, а последняя непустая копия не удаляется.
  - en: A class can give instances `defaults`, limit itself to some namespaces, copy labels, deprecate a version, and have rules that only warn.
    ru: Класс может задавать экземплярам значения по умолчанию (`defaults`), действовать лишь в части пространств имён, копировать метки, объявлять версию устаревшей и содержать правила, которые только предупреждают.
  - en: A class's `updates` roll a new image through its instances inside a window, and halt at the first that becomes unhealthy. The condition `UpToDate` says what is pending.
    ru: Поле `updates` в классе поочерёдно переводит экземпляры на новый образ в заданное окно и останавливается на первом, которому стало хуже. Условие `UpToDate` показывает, что ещё не применено.
  - en: An instance can be `stopped`, have `deletionProtection`, and take a last backup with `backup.beforeDelete`.
    ru: Экземпляр можно остановить (`stopped`), защитить от удаления (`deletionProtection`) и сохранить перед удалением (`backup.beforeDelete`).
  - en: The status shows memory and disk in use. `Ready` has a warning as its reason, and stays `True`, when clients are being refused or soon will be.
    ru: В статусе видно, сколько занято памяти и диска. Если клиенты получают отказы или скоро начнут их получать, условие `Ready` остаётся истинным, но называет причину.
  - en: "`kubectl valet` has `status -A`, `doctor` and `clients`, and its `restart` and `backup` take a label selector. Reinstall the plugin, since `doctor --bundle` needs `--allow-write`."
    ru: В `kubectl valet` появились команды `status -A`, `doctor` и `clients`, а `restart` и `backup` принимают селектор меток. Переустановите плагин, так как для `doctor --bundle` нужен флаг `--allow-write`.
  - en: "`autoscaling` raises an instance's memory in place, and grows its volumes, before they are full."
    ru: Поле `autoscaling` заранее увеличивает память экземпляра без перезапуска и расширяет его тома.
  - en: With `restartStrategy` set to `Surge`, a lone server restarts or leaves a draining node behind a temporary replica, and keeps its data.
    ru: Если в `restartStrategy` указано `Surge`, одиночный сервер перезапускается или покидает освобождаемый узел с помощью временной реплики и сохраняет данные.
fixed:
  - en: A restore in place no longer ends as `Complete` with the old data when the primary fails over and back during it.
    ru: Восстановление на месте больше не завершается как `Complete` со старыми данными, если во время него основной сервер сменился и вернулся.
  - en: After the API server has restarted, the Service no longer waits for minutes to follow a new primary because Kubernetes has backed off.
    ru: После перезапуска API-сервера Service больше не ждёт несколько минут, пока Kubernetes повторит попытку направить его на новый основной сервер.
  - en: A volume that hasn't grown in ten minutes is reported as `VolumeCannotGrow`.
    ru: Том, который не увеличился за десять минут, получает причину `VolumeCannotGrow`.
  - en: A pod that a quota refuses is reported as `PodRefused` also while other servers of its instance are running.
    ru: Под, отклонённый квотой, получает причину `PodRefused` и тогда, когда остальные серверы экземпляра работают.
  - en: A client that still writes to a former primary is disconnected even if the ConfigMap that records the roles was lost.
    ru: Клиент, который продолжает писать на бывший основной сервер, отключается, даже если потерян ConfigMap с записью о ролях.
  - en: A stricter class no longer makes a running instance invalid. The instance lists its violations in `Compliant`, and takes any edit that adds none.
    ru: Ужесточение класса больше не делает работающий экземпляр недопустимым. Нарушения перечислены в условии `Compliant`, а изменения, не добавляющие новых, принимаются.
  - en: The webhook, and no longer the CRD, writes a `Valkey`'s defaults. With no webhook they apply as before, but `kubectl get` doesn't show them, so write `replicas` if an autoscaler reads it. During the upgrade, creating an instance may fail until the webhook's pods are replaced.
    ru: Значения по умолчанию в `Valkey` теперь записывает вебхук, а не CRD. Без вебхука они действуют как прежде, но `kubectl get` их не показывает, поэтому указывайте `replicas`, если это поле читает автомасштабирование. Во время обновления создать экземпляр может не получиться, пока не заменены поды вебхука.
  - en: A failover no longer waits 15 seconds when the leading controller is lost too, and pods that are merely starting no longer raise `FailoverBlocked`.
    ru: Переключение больше не ждёт 15 секунд, если вместе с сервером потерян ведущий контроллер, а запускающиеся поды больше не вызывают `FailoverBlocked`.
  - en: A primary that can't write to its volume hands over, an AOF is rewritten after a write error, and leftover `temp-*` files are removed.
    ru: Основной сервер, который не может писать на том, передаёт роль реплике. После ошибки записи AOF перезаписывается, а оставшиеся файлы `temp-*` удаляются.
  - en: The Dockerfile's base image is distroless for Debian 13. `deno task demo` doesn't download the servers that only tests use, and says at once if the host can't run the local cluster.
    ru: Базовым образом в Dockerfile стал distroless на Debian 13. `deno task demo` не скачивает серверы, нужные только тестам, и сразу сообщает, если локальный кластер на этой машине запустить нельзя.
  - en: When a quota, a LimitRange or a policy refuses a pod, `Ready` says `PodRefused` with the cause. For this the controller may now list Events.
    ru: Если квота, LimitRange или политика не пропускает под, условие `Ready` показывает `PodRefused` и причину. Для этого контроллер получил право читать события.
  - en: New instances and backup Jobs request ephemeral storage, which counts toward a quota on it. New pods opt out of Istio's ambient mode. No running server restarts for this.
    ru: Новые экземпляры и задания резервного копирования запрашивают временное хранилище, что учитывается в квоте на него. Новые поды не участвуют в режиме ambient Istio. Работающие серверы из-за этого не перезапускаются.
  - en: Requests to agents ignore `HTTP_PROXY`, a backup waits for a slow NetworkPolicy, replicas accept a SelfSigned certificate, and Flux no longer takes a new object for ready.
    ru: Запросы к агентам не идут через `HTTP_PROXY`, резервное копирование ждёт применения NetworkPolicy, реплики принимают сертификат SelfSigned, а Flux больше не считает новый объект готовым.
  - en: Kubeconfigs work with the system's CAs, empty files, unused broken entries, and exec plugins that have a relative path or need `KUBERNETES_EXEC_INFO`.
    ru: Поддерживаются kubeconfig с системными центрами сертификации, пустыми файлами, неиспользуемыми повреждёнными записями и exec-плагинами с относительным путём или с `KUBERNETES_EXEC_INFO`.
  - en: The runtime no longer overwrites a CRD that somebody else installed, or erases conditions and status fields that others wrote. A kind with no status subresource works. Installing CRDs now also takes the right to `get` them.
    ru: Среда выполнения больше не перезаписывает чужие CRD и не стирает условия и поля статуса, записанные другими. Поддерживаются типы без подресурса статуса. Для установки CRD теперь нужно и право `get` на них.
  - en: After a failover, a subscriber that reconnects to the former primary no longer receives earlier messages a second time.
    ru: После аварийного переключения подписчик, снова подключившийся к бывшему основному серверу, больше не получает прежние сообщения повторно.
  - en: "`onUpdate` with both `field` and `when` runs every time that the field turns to the wanted value, and not only the first time."
    ru: "`onUpdate` с параметрами `field` и `when` срабатывает каждый раз, когда поле принимает нужное значение, а не только в первый раз."
  - en: An edit no longer fails now and then with "broken pipe" because the webhook had just closed an idle connection.
    ru: Правка больше не завершается изредка ошибкой «broken pipe» из-за того, что вебхук только что закрыл простаивавшее соединение.
  - en: An RDB file that is padded with zeros to a multiple of 512 bytes, as in an Azure page blob, can be restored.
    ru: Можно восстановить файл RDB, дополненный нулями до кратного 512 байтам размера, как в страничных BLOB-объектах Azure.
  - en: A new sharded instance is restored from its `bootstrap` even if a replicated one of the same name has left claims, and the reverse. Before, it started empty.
    ru: Новый экземпляр с шардами восстанавливается из `bootstrap`, даже если от одноимённого экземпляра с репликами остались тома, и наоборот. Раньше он запускался пустым.
  - en: Valet no longer deletes a team's own PodDisruptionBudget, or another object that it didn't make, for carrying an instance's label.
    ru: Valet больше не удаляет PodDisruptionBudget команды и другие чужие объекты из-за того, что на них стоит метка экземпляра.
  - en: An instance fails over even if a new release refuses its stored spec. Errors in the failover loop, and logins that keep failing, show in the status and the log.
    ru: Экземпляр переключается на реплику, даже если новая версия не принимает его сохранённую спецификацию. Ошибки цикла переключения и неудачные попытки входа видны в статусе и журнале.
  - en: The Service no longer alternates between two pods after a restore whose record is older than the volumes.
    ru: Сервис больше не переключается туда и обратно между двумя подами, если восстановленная запись о ролях старше томов.
  - en: Instances that are importing no longer hold up a change of their class for everyone else.
    ru: Экземпляры, которые импортируют данные, больше не задерживают изменение класса для остальных.
  - en: ValkeyBackups no longer pile up while the store refuses deletes, and a Certificate is removed even if `spec.tls` went in an invalid edit.
    ru: Объекты ValkeyBackup больше не копятся, пока хранилище запрещает удаление, а Certificate удаляется, даже если `spec.tls` убрали в правке с ошибкой.
  - en: Admission checks an edit that only sets `version` or `defaultUser` on an instance that was created without the webhook.
    ru: Вебхук проверяет правку, которая только задаёт `version` или `defaultUser` у экземпляра, созданного без вебхука.
  - en: An instance with anonymous access closed, or with a limited `default` user, keeps its transactions through a restart. One that is crash-looping on its AOF recovers when Valet is upgraded.
    ru: Экземпляр с закрытым анонимным доступом или с ограниченным пользователем `default` сохраняет транзакции при перезапуске. Экземпляр, который не может загрузить свой AOF и постоянно перезапускается, восстанавливается после обновления Valet.
  - en: An instance whose hash fields have expiries can be backed up. For that, new backups of Valkey 9 are in its own RDB format, which Valkey 8 can't load.
    ru: Резервное копирование работает и для экземпляров, у которых есть поля хешей со сроком жизни. Для этого новые копии Valkey 9 записываются в его собственном формате RDB, который Valkey 8 не читает.
  - en: The chart installs on Kubernetes 1.32 and 1.33. It now refuses versions before 1.32, on which it didn't work.
    ru: Чарт устанавливается на Kubernetes 1.32 и 1.33. На версиях до 1.32 он не работал и теперь не устанавливается.
  - en: A switchover, a drain, a rollout or a deleted pod shows to clients as a closed connection, and no longer as an error reply.
    ru: При плановом переключении, освобождении узла, поочерёдном перезапуске или удалении пода клиенты видят закрытое соединение, а не ответ с ошибкой.
  - en: Shards with a module or with I/O threads can be resharded, key by key. A move that fails is reported as `MoveFailed`, and a new shard gets the function libraries.
    ru: Число шардов можно менять и при загруженном модуле или потоках ввода-вывода, тогда ключи переносятся по отдельности. О неудачном переносе сообщает причина `MoveFailed`, а новый шард получает библиотеки функций.
  - en: A Job tries the store when `spec.backup` is set, and once for each existing instance after the upgrade. `kubectl get valkeys -o wide` shows a failure.
    ru: Хранилище проверяется заданием сразу после настройки `spec.backup`, а для существующих экземпляров — один раз после обновления. Ошибку показывает `kubectl get valkeys -o wide`.
  - en: An `endpoint` that includes the bucket now fails a backup or a restore. Before, it gave backups that a restore didn't find.
    ru: Если `endpoint` содержит имя бакета, копирование и восстановление завершаются ошибкой. Раньше создавались копии, которых восстановление не находило.
  - en: Backups work with keys that end in a newline, with a private CA at any size, with Object Lock, and through a short outage. A broken download goes on, and a file from `valkey-cli --rdb -` is restored.
    ru: Резервное копирование работает с переводом строки в конце ключей, с частным УЦ при любом размере, с Object Lock и при коротком сбое хранилища. Прерванная загрузка продолжается, а файл из `valkey-cli --rdb -` восстанавливается.
  - en: A schedule means what it does in a CronJob. `0 0/6 * * *` is accepted, and `0 3 */1 * 1` now runs on Mondays, and not daily.
    ru: Расписание понимается так же, как в CronJob. Принимается `0 0/6 * * *`, а `0 3 */1 * 1` теперь срабатывает по понедельникам, а не ежедневно.
  - en: The `ReadWrite` role has `CLIENT LIST` and `ROLE`, which RQ and Lettuce need. A user with limited `keys` can no longer list a cluster's keys.
    ru: Роль `ReadWrite` получила команды `CLIENT LIST` и `ROLE`, нужные RQ и Lettuce. Пользователь с ограничением `keys` больше не может получить список ключей кластера.
  - en: Older names of directives, quoted values and values of several lines mean what they do in a `redis.conf`.
    ru: Прежние имена директив, значения в кавычках и многострочные значения понимаются так же, как в `redis.conf`.
  - en: The status warns of a password that ends in a line break, and of a `ca.crt` that lacks its root. Certificates that were joined with no line break work.
    ru: Статус предупреждает о пароле с переводом строки в конце и о `ca.crt` без корневого сертификата. Сертификаты, склеенные без перевода строки, работают.
  - en: A slow replica's buffer is capped at a fifth of the memory, also after a resize. With replicas, the backlog takes 5% of `maxmemory`, which leaves that much less for keys.
    ru: Буфер медленной реплики ограничен пятой частью памяти, в том числе после изменения размера. При наличии реплик журнал репликации занимает 5% от `maxmemory`, и для ключей остаётся на столько же меньше.
  - en: New pods have no liveness probe that could kill a busy server, and their time to stop follows their memory. Admission warns of a volume that is too small for the memory.
    ru: У новых подов нет liveness-пробы, которая могла завершить занятый сервер, а время на остановку зависит от объёма памяти. Вебхук допуска предупреждает, если том слишком мал для такого объёма.
  - en: New classes default to `valkey-bundle:9.1.4`, which has security fixes. Change the image in existing classes yourself. An image older than Valkey 8.0 is reported as `VersionUnsupported`.
    ru: Новые классы по умолчанию используют `valkey-bundle:9.1.4` с исправлениями уязвимостей. В существующих классах образ нужно сменить самостоятельно. Для образа старше Valkey 8.0 выводится причина `VersionUnsupported`.
  - en: A class's rules can read `service.loadBalancerClass` and `service.externalTrafficPolicy`.
    ru: Правила класса могут читать `service.loadBalancerClass` и `service.externalTrafficPolicy`.
  - en: When a shard's primary is lost while its pod is being deleted, as on a node that is tainted out of service, the Event is `FailedOver` and no longer `SwitchedOver`.
    ru: Если основной сервер шарда потерян во время удаления его пода, например на узле с taint out-of-service, выводится событие `FailedOver`, а не `SwitchedOver`.
  - en: If the data outgrows a smaller memory size after a replica has restarted with it, that replica is restarted with its primary's size.
    ru: Если данные перестали помещаться в уменьшенный объём памяти после того, как реплика с ним перезапустилась, она снова перезапускается с объёмом памяти основного сервера.
  - en: With TLS, Valkey 9.1 no longer logs `Failed to parse X509 certificate`, and `INFO` shows when the CA expires.
    ru: При включённом TLS Valkey 9.1 больше не пишет в журнал `Failed to parse X509 certificate`, а `INFO` показывает срок действия УЦ.
  - en: The controller needs about a third less CPU under load. With 1,000 instances its memory peaks about 50 MiB higher, so check a limit that you have lowered.
    ru: Под нагрузкой контроллеру нужно примерно на треть меньше процессорного времени. При 1000 экземпляров пик памяти выше примерно на 50 МиБ, поэтому проверьте лимит, если вы его снижали.
  - en: With `backup.beforeDelete`, the last backup's status says `Complete` by the time the instance is gone.
    ru: При `backup.beforeDelete` статус последней резервной копии равен `Complete` к моменту исчезновения экземпляра.
